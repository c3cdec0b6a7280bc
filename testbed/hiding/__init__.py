"""Keeps secrets out of what a run saves. The services and the load still get the real values."""
