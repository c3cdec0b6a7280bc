"""The rig's side of sending requests: the workers of the loads, and of `setup`."""
