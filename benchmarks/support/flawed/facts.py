"""What the systems are asked, and the right answers."""

FACTS = {f"Which shelf holds part {part}?": f"shelf {100 + 7 * part}" for part in range(1, 17)}
