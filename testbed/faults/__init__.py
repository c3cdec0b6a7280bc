"""The kinds of fault, a file each. `rig/faults` has a file of the same name that applies it."""
