"""Sites, the links between them, and names."""
