"""Simulated services, each run as a local process: `python -m testbed.builtin.NAME SETTINGS`."""
