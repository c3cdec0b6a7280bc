"""`report.html`: a run in full, for the engineer who must see why it failed."""
