"""Services, as containers or local processes."""
