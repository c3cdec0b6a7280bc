"""A site's size, speed and instruction set."""
