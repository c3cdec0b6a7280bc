"""A file for each API that the stand-in model speaks. Its `ROUTES` are what `builtin/llm.py` serves."""
