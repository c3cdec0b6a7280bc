"""HTTPS under a service's own name: the run's certificate authority, and who trusts it."""
