"""Typos, code-switching and truncation."""

import csv
import math
import unicodedata
from collections.abc import Callable
from itertools import groupby
from pathlib import Path
from random import Random

from testbed.errors import InputError
from testbed.spec.document import read_text
from testbed.spec.perturbations import CodeSwitch, Spec, Truncate, Typos

Change = Callable[[str, Random], str]

_LARGEST_WORD_LIST = 16 * 2**20
_LONGEST_PHRASE = 4  # Words.
_KEY_ROWS = ("qwertyuiop", "asdfghjkl", "zxcvbnm")
_BESIDE = {key: row[max(0, i - 1) : i] + row[i + 1 : i + 2] for row in _KEY_ROWS for i, key in enumerate(row)}


def text_change(spec: Spec) -> Change:
    if isinstance(spec, Typos):
        return lambda text, random: _typos(text, spec.words, random)
    if isinstance(spec, CodeSwitch):
        listed = read_word_list(Path(spec.file))
        return lambda text, random: _switch(text, listed, spec.words, random)
    assert isinstance(spec, Truncate)
    return lambda text, _: text[: max(1, math.ceil(round(len(text) * spec.keep, 9)))]


def _is_letter(character: str) -> bool:
    return unicodedata.category(character)[0] in "LM"  # Marks too: Hindi's vowel signs are part of a word.


def _pieces(text: str, in_word: Callable[[str], bool]) -> list[str]:
    """Words and what lies between them, in turn."""
    return ["".join(run) for _, run in groupby(text, in_word)]


def _typos(text: str, chance: float, random: Random) -> str:
    """Numbers are left alone, since a changed one is another question with another answer."""
    return "".join(
        _mistyped(piece, random) if _is_letter(piece[0]) and random.random() < chance else piece
        for piece in _pieces(text, _is_letter)
    )


def _mistyped(word: str, random: Random) -> str:
    at = random.randrange(len(word))
    before, letter, after = word[:at], word[at], word[at + 1 :]
    slips = [before + letter * 2 + after]
    if len(word) > 1:
        slips.append(before + after)
    if after and after[0] != letter:
        slips.append(before + after[0] + letter + after[1:])
    if keys := _BESIDE.get(letter.lower()):
        slips.append(before + random.choice(keys.upper() if letter.isupper() else keys) + after)
    return random.choice(slips)


def _in_listed_word(character: str) -> bool:
    return _is_letter(character) or character.isdigit() or character in "'’"


def _key(phrase: str) -> str:
    return " ".join(unicodedata.normalize("NFC", phrase).casefold().replace("’", "'").split())


def _switch(text: str, listed: dict[str, str], chance: float, random: Random) -> str:
    """The longest listed phrase at each word is the one that may be swapped."""
    pieces, at, switched = _pieces(text, _in_listed_word), 0, []
    while at < len(pieces):
        ends = range(at + 2 * _LONGEST_PHRASE - 1, at, -2) if _in_listed_word(pieces[at][0]) else ()
        end = next((e for e in ends if e <= len(pieces) and _key("".join(pieces[at:e])) in listed), None)
        phrase = "".join(pieces[at : end or at + 1])
        switched.append(listed[_key(phrase)] if end and random.random() < chance else phrase)
        at = end or at + 1
    return "".join(switched)


def read_word_list(path: Path) -> dict[str, str]:
    """Of several translations, the first is used."""
    lines = read_text(path, _LARGEST_WORD_LIST).splitlines()
    delimiter = max("\t;|,", key=lambda mark: sum(mark in line for line in lines))
    listed: dict[str, str] = {}
    for number, line in enumerate(lines, start=1):
        try:
            cells = [
                cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
            ]
        except csv.Error as error:
            raise InputError(f"{path}:{number}: {error}") from error
        if any(cells):
            if len(cells) < 2 or not all(cells[:2]):
                raise InputError(f"{path}:{number}: a line is a word, a tab or comma, and its translation")
            listed.setdefault(_key(cells[0]), cells[1])
    if not listed:
        raise InputError(f"{path}: the word list is empty")
    return listed
