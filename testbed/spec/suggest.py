"""Messages for a mistyped word."""

from collections.abc import Iterable
from difflib import get_close_matches

_MOST_LISTED = 24


def unknown(kind: str, word: object, valid: Iterable[str]) -> str:
    """Says that `word` is no `kind`, and gives the nearest valid word, or else all of them."""
    by_lower_case = {choice.lower(): choice for choice in valid}
    message = f"unknown {kind} {str(word)[:80]!r}"
    typed = str(word).lower()[:80]
    nearest = [choice for choice in by_lower_case if typed in choice.split("_")]
    nearest = nearest or get_close_matches(typed, by_lower_case, n=1, cutoff=0.5)
    if nearest:
        return f"{message}; did you mean {by_lower_case[nearest[0]]!r}?"
    if not by_lower_case:
        return f"{message}; there are none"
    choices = list(by_lower_case.values())
    more = ", ..." if len(choices) > _MOST_LISTED else ""
    return f"{message}; choose from {', '.join(choices[:_MOST_LISTED])}{more}"
