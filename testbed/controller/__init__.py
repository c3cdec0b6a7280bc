"""Runs a plan from the user's side: images, the rig's process, and the run folder."""
