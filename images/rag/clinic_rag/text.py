"""Splits English text into sentences and search terms."""

import re

_STOP_WORDS = frozenset(
    re.findall(
        r"\w+",
        "a an and are as at be by can could did do does for from had has have how i if in is it its many "
        "much must my of on or our s should that the their there they this to was we were what when where "
        "which who whom whose why will with would you",
    )
)
# A full stop after an initial or a title ("J. Smith", "Dr. Okello") does not end a sentence.
_SENTENCE_BREAK = re.compile(
    r"(?<!\b[A-Z]\.)(?<!\b(?:Dr|Mr|Ms|St|No)\.)(?<!\bMrs\.)(?:(?<=[.!?])|(?<=[.!?][\"”)]))\s+(?=[\"“(]?[A-Z])"
)
_SUFFIX = re.compile(r"(?<=\w{3})(?:ie[sd]|ings?|ed|es|(?<!s)s|e|y)$")


def sentences(text: str) -> list[str]:
    return [sentence for part in _SENTENCE_BREAK.split(text) if (sentence := part.strip())]


def terms(text: str) -> list[str]:
    """Content words, crudely stemmed so that "charged" finds "charging"."""
    return [_SUFFIX.sub("", word) for word in re.findall(r"\w+", text.lower()) if word not in _STOP_WORDS]
