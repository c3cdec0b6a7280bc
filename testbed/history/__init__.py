"""What a run records: the one thing that the rig and the scorer share."""
