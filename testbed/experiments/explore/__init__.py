"""`testbed explore`: finds the faults that break a system, and shrinks them to a scenario."""
