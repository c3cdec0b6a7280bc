"""Plays one scenario under many settings: a matrix of them, or a search for its breaking point."""
