"""Judges a saved run. It reads only the manifest and the histories."""
