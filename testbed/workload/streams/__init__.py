"""Reads a streamed reply as its bytes arrive: its events, its answer, its pace and its ending. No I/O."""
