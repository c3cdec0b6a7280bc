"""A sample speech system: Whisper tiny, which asks again when it is unsure."""
