"""Splits text into the words and numbers that task scores compare."""

import re
import unicodedata
from functools import lru_cache

# Indefinite articles stay, since they also mean "vitamin A" and "un comprimido" (one tablet).
_ARTICLES = frozenset(("the", "el", "la", "los", "las"))
# Corpora spell these out and recognisers do not. "Dr" is doctor in English and Spanish alike.
_TITLES = {"mr": "mister", "mrs": "missus", "dr": "doctor", "sr": "señor", "sra": "señora", "डॉ": "डॉक्टर"}
_APOSTROPHE = re.compile(r"['’](?<=[^\W\d].)(?=[^\W\d])")
_UNSPACED_SCRIPTS = ("CJK", "HIRAGANA", "KATAKANA", "THAI", "LAO", "KHMER", "MYANMAR")
_TOKEN = re.compile(r"(?:(?<!\S)-)?(?:(?<![^\s-])\.)?\d+(?:[.,:/]\d+)*|[^\s\d.,:/-]+")
_GROUPED = re.compile(r"-?[1-9]\d{0,2}(?:,\d{2,3})*,\d{3}(?:\.\d+)?")  # 100,000 and 1,00,000.
_DECIMAL = re.compile(r"(-?)(\d*)[.,](\d+)")

# Marks inside a number, which would otherwise cut it in two. A plain space may part two numbers, so it stays.
_THOUSANDS = re.compile(r"(?<=\d)['\u2019\u02bc\u00a0\u2009\u202f\u066c](?=\d{3}(?!\d)|\d\d\u066c)")
_POINT = re.compile(r"(?<=\d)[\u00b7\u066b\u2027\u22c5](?=\d)")
# Signs that change an answer's meaning: a bound on a number, O+ and 65+, and O- but not "pre- and post-".
_SIGN = re.compile(
    r"(?<![-=<>])(?:[<>]=?|[≤≥])(?=\s*[-\u2212.]?\d)|(?<=[\w+])\+(?!\w)"
    r"|(?:(?<=\b[abo])|(?<=\bab|\brh)|(?<=\bhiv))[-\u2212\u2013](?![\w-])",
    re.IGNORECASE,
)
_ANY_SIGN = re.compile(r"[-+<>≤≥\u2212\u2013]").search  # Many times quicker, and most answers have none.
_SIGN_WORDS = {"<": "below", ">": "above", "<=": "atmost", "≤": "atmost", ">=": "atleast", "≥": "atleast"}
_SIGN_WORDS |= {"+": "plus"}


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


def with_whole_numbers(text: str) -> str:
    return _POINT.sub(".", _THOUSANDS.sub("", text)) if not text.isascii() or "'" in text else text


def with_signs_spelt(text: str) -> str:
    return _SIGN.sub(lambda sign: f" {_SIGN_WORDS.get(sign[0], 'minus')} ", text) if _ANY_SIGN(text) else text


def _tokens(text: str) -> list[str]:
    """Never empty: text that is only symbols is one word."""
    folded = unicodedata.normalize("NFKC", with_whole_numbers(text)).casefold()
    found = _TOKEN.findall(folded.translate(_CHARACTERS))
    return [_number(token) if token[-1].isdigit() else token for token in found] or [folded.strip()]


@lru_cache(maxsize=256)
def words(text: str) -> tuple[str, ...]:
    """The words that carry an answer."""
    tokens = _tokens(with_signs_spelt(text))
    return tuple([token for token in tokens if token not in _ARTICLES] or tokens)


@lru_cache(maxsize=4096)
def spoken_words(text: str) -> tuple[str, ...]:
    """Every word of a transcript or translation. Articles count, and "don't" is one word."""
    joined = _APOSTROPHE.sub("\N{MODIFIER LETTER APOSTROPHE}", text)  # That one is a letter.
    return tuple([_TITLES.get(token, token) for token in _tokens(joined)])


def is_unspaced(text: str) -> bool:
    """Whether it is in a script that puts no spaces between words."""
    return not text.isascii() and any(unicodedata.name(c, "").startswith(_UNSPACED_SCRIPTS) for c in text)


def spoken_text(text: str) -> str:
    """Those words, with spaces between them in the scripts that have spaces."""
    return "".join(word if is_unspaced(word[:1]) else f" {word}" for word in spoken_words(text)).strip()
