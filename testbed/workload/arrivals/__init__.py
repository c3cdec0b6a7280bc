"""The times, and paths, at which a real system's requests came."""
