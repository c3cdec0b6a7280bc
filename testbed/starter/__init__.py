"""`testbed init`: a first scenario, from what a team already has."""
