"""Reads one reply, and says whether its answer is right."""
