"""Splits text into the words and numbers that task scores compare."""

import re
import unicodedata
from functools import lru_cache

# Indefinite articles stay, since they also mean "vitamin A" and "un comprimido" (one tablet).
_ARTICLES = frozenset(("the", "el", "la", "los", "las"))
_UNSPACED_SCRIPTS = ("CJK", "HIRAGANA", "KATAKANA", "THAI", "LAO", "KHMER", "MYANMAR")
_TOKEN = re.compile(r"(?:(?<!\S)-)?(?:(?<![^\s-])\.)?\d+(?:[.,:/]\d+)*|[^\s\d.,:/-]+")
_GROUPED = re.compile(r"-?[1-9]\d{0,2}(?:,\d{2,3})*,\d{3}(?:\.\d+)?")  # 100,000 and 1,00,000.
_DECIMAL = re.compile(r"(-?)(\d*)[.,](\d+)")


class _Characters(dict[int, str]):
    """A table for `str.translate`, filled as needed. `\\w` would cut Hindi words at each vowel sign."""

    def __missing__(self, code: int) -> str:
        character = chr(code)
        category = unicodedata.category(character)
        if category == "Nd":
            plain = str(unicodedata.digit(character))
        elif category == "Cf":
            plain = ""
        elif category[0] not in "LMN":
            plain = " "
        elif unicodedata.name(character, "").startswith(_UNSPACED_SCRIPTS):
            plain = f" {character} "
        else:
            plain = character
        self[code] = plain
        return plain


_CHARACTERS = _Characters({ord(mark): mark for mark in ".,:/-"})
_CHARACTERS.update(
    {
        ord("\N{MINUS SIGN}"): "-",
        ord("\N{FRACTION SLASH}"): "/",
        ord("\N{ZERO WIDTH SPACE}"): " ",
        # Hindi is written both with and without these distinctions.
        ord("\N{DEVANAGARI SIGN NUKTA}"): "",
        ord("\N{DEVANAGARI SIGN CANDRABINDU}"): "\N{DEVANAGARI SIGN ANUSVARA}",
    }
)


def _number(token: str) -> str:
    if _GROUPED.fullmatch(token):
        token = token.replace(",", "")
    if decimal := _DECIMAL.fullmatch(token):
        sign, whole, fraction = decimal.groups()
        # 1.000 is a thousand in Spanish, so it must not become 1.
        fraction = fraction if len(fraction) == 3 else fraction.rstrip("0")
        return f"{sign}{whole or 0}.{fraction}".rstrip(".")
    return token


@lru_cache(maxsize=256)
def words(text: str) -> tuple[str, ...]:
    """Never empty: text that is only symbols is one word."""
    folded = unicodedata.normalize("NFKC", text).casefold()
    found = _TOKEN.findall(folded.translate(_CHARACTERS))
    tokens = [_number(token) if token[-1].isdigit() else token for token in found]
    return tuple([token for token in tokens if token not in _ARTICLES] or tokens or [folded.strip()])
