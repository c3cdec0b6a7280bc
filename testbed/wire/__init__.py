"""What crosses a pipe: to the rig, and from the rig to its helper processes."""
