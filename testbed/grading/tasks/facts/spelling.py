"""Brings the spellings and the forms of one word together.

Near is not enough, on purpose: prednisone is not prednisolone, nor Austria Australia.
"""

import re
import unicodedata
from functools import lru_cache

from testbed.grading.tasks.facts.aliases import SYNONYMS
from testbed.grading.tasks.facts.vocabulary import UNITS

_ACCENT = re.compile("(?<=[a-z])[\u0300-\u036f]+")
_STROKED = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "æ": "ae", "œ": "oe", "\u0131": "i"})
_SHORTEST_STEM = 4
SHORTEST_RESPELT = 8
_PLURAL = re.compile(r"(?<=\w{3})(?:(?<![su])s|(?<=[sx])es)$")
_ENDING = re.compile(
    rf"(?<=\w{{{_SHORTEST_STEM}}})(?:ing|ed|ism|ist|istry|ation|ion|ment|ical|ic|al|ly|um|us)$"
)
_LAST_VOWEL = re.compile(r"(?<=\w{3})(?:ie|y)$|(?<=\w{4})e$")
_VARIANTS = [
    (re.compile(pattern), usual)
    for pattern, usual in (
        (r"(?<=\w{3})our", "or"),
        (r"(?<=\w\w[tb])re$", "er"),
        (r"(?<=\w{3}[iy])z", "s"),
        (r"[ao]e(?=\w{3})(?!ste$)|oe(?=a)", "e"),  # Oeste is not este.
        (r"ph", "f"),
        (r"^mac(?=\w{4})", "mc"),
        (r"(?<=\w\w)([^\Waeiou])\1", r"\1"),
    )
]


def plain(word: str) -> str:
    """Without Latin accents, which people leave off. Año keeps its own."""
    if word.isascii() or word in UNITS:
        return word
    return unicodedata.normalize("NFC", _ACCENT.sub("", unicodedata.normalize("NFD", word))).translate(
        _STROKED
    )


def is_respelt(name: str, other: str) -> bool:
    """As Kruschev is Khrushchev: a long name, with the same ends and the same consonants to be heard."""
    if min(len(name), len(other)) < SHORTEST_RESPELT or (name[0], name[-3:]) != (other[0], other[-3:]):
        return False
    return abs(len(name) - len(other)) < 3 and _consonants(name) == _consonants(other)


def _consonants(name: str) -> str:
    return re.sub(r"(.)\1", r"\1", re.sub("(?<=s)h?c(?=h)|c(?=k)|[aeiouyh]", "", name))


@lru_cache(maxsize=2**16)
def stem(word: str) -> str:
    word = SYNONYMS.get(word, word)
    if not word.isascii():
        return word
    word = _PLURAL.sub("", word)
    if len(word) > _SHORTEST_STEM:
        for pattern, usual in _VARIANTS:
            word = pattern.sub(usual, word)
    return _LAST_VOWEL.sub(lambda vowel: "" if vowel[0] == "e" else "i", _ENDING.sub("", word))
