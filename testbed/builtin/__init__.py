"""Stand-ins, each run as a local process: `python -m testbed.builtin.NAME SETTINGS_FILE`."""
