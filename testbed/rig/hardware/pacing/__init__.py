"""Holds each service to the speed of its board."""
