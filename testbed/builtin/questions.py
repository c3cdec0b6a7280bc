"""Finds a dataset's question inside the prompt that an app has wrapped around it."""

import re
import unicodedata
from collections import defaultdict

_KEY_LENGTH = 8


def _plain(text: str) -> str:
    """Apps change a question's case, spacing and punctuation."""
    letters = unicodedata.normalize("NFKC", text).casefold()
    return "".join(c if unicodedata.category(c)[0] in "LMNS" else " " for c in letters)


def _words(text: str) -> str:
    return " ".join(_plain(text).split())


def _splits_a_word(text: str, at: int) -> bool:
    """`item 1` is not in `item 12`. From Thai on, Unicode has the scripts that use no spaces."""
    return at > 0 and re.fullmatch(r"[^ \u0e00-\U0010ffff]{2}", text[at - 1 : at + 1]) is not None


class Questions:
    def __init__(self, answers: dict[str, str]) -> None:
        self._answers = {_words(question): answer for question, answer in answers.items() if _words(question)}
        # Many questions start alike, so only their lengths are kept by their start.
        self._lengths: dict[str, set[int]] = defaultdict(set)
        for question in self._answers:
            self._lengths[question[:_KEY_LENGTH]].add(len(question))
        self._key_lengths = {len(key) for key in self._lengths}

    def __bool__(self) -> bool:
        return bool(self._answers)

    def answer_in(self, prompt: str) -> str | None:
        """That of the longest question in it, and of two alike the later."""
        text = _words(prompt) if self else ""
        found = [
            (length, at)
            for size in self._key_lengths
            for at in range(len(text))
            for length in self._lengths.get(text[at : at + size], ())
            if at + length <= len(text)
            and text[at : at + length] in self._answers
            and not (_splits_a_word(text, at) or _splits_a_word(text, at + length))
        ]
        length, at = max(found, default=(0, 0))
        return self._answers.get(text[at : at + length])
