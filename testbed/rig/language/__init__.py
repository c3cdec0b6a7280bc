"""Holds a language model server to the time that a board would take."""
