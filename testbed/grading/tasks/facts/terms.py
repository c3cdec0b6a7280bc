"""Splits text into terms, and keeps what `words` drops: capitals, clauses and symbols."""

import re
from dataclasses import dataclass
from functools import lru_cache

from testbed.grading.tasks.facts.aliases import with_usual_names
from testbed.grading.tasks.facts.spelling import plain, stem
from testbed.grading.tasks.facts.vocabulary import DENIALS, GLUE, MONTHS
from testbed.grading.tasks.words import spoken_words, with_signs_spelt, with_whole_numbers


@dataclass(slots=True)
class Term:
    word: str
    key: str  # Terms with one key say the same thing.
    is_glue: bool = False
    is_capital: bool = False
    is_shouted: bool = False
    pause: str = ""  # The punctuation that follows it: "," within a sentence, or ".".
    is_quoted: bool = False
    is_number: bool = False
    unit: str = ""
    bound: str = ""
    other_end: str = ""  # Of the range that it is one end of.
    is_denied: bool | None = False  # None where it may be read either way.

    @property
    def is_letter(self) -> bool:
        return len(self.word) == 1 and self.word.isascii() and not self.is_number


def beside(terms: list[Term], position: int, step: int) -> Term | None:
    """The next term (1) or the one before (-1), unless a pause parts them."""
    other = position + step
    return terms[other] if 0 <= other < len(terms) and not terms[min(position, other)].pause else None


_MONTH_NAMES = list(dict.fromkeys(MONTHS.values()))
_CURRENCIES = {"$": "dollars", "€": "euros", "£": "pounds", "₹": "rupees"}
_SYMBOLS = str.maketrans(
    {
        "%": " percent ",
        "°": " degrees ",
        "&": " and ",
        "\u2013": "-",
        "\u2014": " ; ",
        "\n": " . ",
        "(": " , ",
    }
    | {")": " , ", "℃": " celsius ", "℉": " fahrenheit ", "*": ""}
    | {fraction: f" {fraction}" for fraction in "¼½¾"}
)
_AROUND_DIGITS = [
    (re.compile(pattern, re.IGNORECASE), spelt)
    for pattern, spelt in (
        (r"\b(\d{4})-(0[1-9]|1[0-2])-(\d\d)\b", lambda m: f"{m[3]} {_MONTH_NAMES[int(m[2]) - 1]} {m[1]}"),
        (r"\b(\d\d)(\d\d)-(\d\d)\b(?!-)", lambda m: f"{m[1]}{m[2]}-{m[1]}{m[3]}" if m[3] > m[2] else m[0]),
        (
            r"-?([$€£₹]) ?(\d[\d.,]*\d|\d)( \w+illion)?",
            lambda m: f" {m[0].replace(m[1], '')} {_CURRENCIES[m[1]]} ",
        ),
        (r"(?<=\d)(?::00)? ?([ap])\.?m\b", lambda m: f" {m[1]}m"),
        (r"(?<=\d)(?:-| - )(?=\.?\d)", lambda m: " to "),
        (r"(?<=[^\W\d]) ?/", lambda m: " per "),
        (r"\bno\. ?(?=\d)", lambda m: "number "),
        (r"""(?<=["'“=:~\[])(?<!\d.)(?=[-\u2212]\.?\d)""", lambda m: " "),
    )
]
_ITEM_NUMBER = re.compile(r"^ *(\d\d?)[.)] ", re.MULTILINE)
_DIGIT = re.compile(r"\d").search
_PAUSE = re.compile(r"""([.!?।。;]|[,:])["'”’\]]*$""")
_ABBREVIATION = re.compile(r"\W*(?:(?:[A-Z]\.)+|(?:Mr|Mrs|Ms|Dr|St|Mt|Jr|Sr|vs)\.)")
_APOSTROPHE = "\N{MODIFIER LETTER APOSTROPHE}"
_CONTRACTIONS = {"cannot": ("can", "not"), "dont": ("do", "not")}
_LETTER = re.compile(r"[^\W\d]").search
_IRREGULAR = {"ca": "can", "wo": "will"}


def terms_of(text: str) -> list[Term]:
    if "\n" in text and _ITEM_NUMBER.findall(text)[:2] == ["1", "2"]:
        text = _ITEM_NUMBER.sub("", text)
    text = with_signs_spelt(with_whole_numbers(with_usual_names(text))).translate(_SYMBOLS)
    if _DIGIT(text):
        for pattern, spelt in _AROUND_DIGITS:
            text = pattern.sub(spelt, text)
    terms: list[Term] = []
    opened = None
    for chunk in text.split():
        found, pause = _read(chunk)
        opened = len(terms) if chunk[0] in '"“«' else opened
        terms += [Term(*each) for each in found]
        if opened is not None and chunk.rstrip(".,;:!?")[-1:] in ('"', "”", "»"):
            for term in terms[opened:]:
                term.is_quoted = True
            opened = None
        if pause and terms:
            terms[-1].pause = pause
    return terms


@lru_cache(maxsize=2**16)
def _read(chunk: str) -> tuple[list[tuple[str, str, bool, bool, bool]], str]:
    """The terms of what stands between two spaces, and the pause after them."""
    mark = None if _ABBREVIATION.fullmatch(chunk) else _PAUSE.search(chunk)
    pause = "" if mark is None else "," if mark[1] in ",:" else "."
    letters = [character for character in chunk if character.isalnum()]
    if not letters:
        return [], pause
    is_capital, is_shouted = letters[0].isupper(), len(letters) > 1 and chunk.isupper()
    if len(letters) > 1 and re.fullmatch(r"\W*(?:[^\W\d]\.)+[^\W\d]?\W*", chunk):  # U.S.A.
        chunk = "".join(letters)
    found = [part for word in spoken_words(chunk) for part in _parts(plain(word))]
    return [(word, stem(word), word in GLUE, is_capital, is_shouted) for word in found], pause


@lru_cache(maxsize=2**16)
def may_deny(chunk: str) -> bool:
    if not _LETTER(chunk):  # Numbers seldom come twice, and reading one is slow.
        return False
    return any(word in DENIALS for word, *_ in _read(chunk)[0])


def _parts(word: str) -> tuple[str, ...]:
    if word.endswith(f"n{_APOSTROPHE}t"):
        return _IRREGULAR.get(word[:-3], word[:-3]), "not"
    if word.startswith("non") and len(word) > 7 and word != "nonetheless":
        return "non", word[3:]
    return _CONTRACTIONS.get(word) or (word.replace(_APOSTROPHE, ""),)
