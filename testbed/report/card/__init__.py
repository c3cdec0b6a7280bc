"""The benchmark card: one page for someone who decides on a rollout."""
