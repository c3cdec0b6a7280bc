"""Shows how an AI service behaves on a weak device behind a bad network."""
