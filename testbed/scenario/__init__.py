"""Reads a scenario file into a Plan. Needs neither Docker nor root."""
