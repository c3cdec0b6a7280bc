"""A wall clock for each site, which a fault can set back."""
