"""`wer` and `cer`: the edits that turn the expected text into the answer, over its length."""

import re
from functools import cache
from typing import Any

from testbed.grading.tasks.task import Task
from testbed.grading.tasks.words import spoken_text, spoken_words

_SOUND = re.compile(r"\[[^\[\]]*\]|\([^()]*\)")  # As in [BLANK_AUDIO] and (wind).


@cache
def _transforms() -> dict[str, Any]:
    """Both texts reach jiwer normalised and split already."""
    return dict.fromkeys(("reference_transform", "hypothesis_transform"), lambda sentences: [sentences])


def _edits(answer: list[str], expected: list[str]) -> int:
    if answer == expected:
        return 0
    import jiwer

    found = jiwer.process_words(expected, answer, **_transforms())
    return found.substitutions + found.deletions + found.insertions


def word_errors(answer: str, expected: str) -> tuple[int, int]:
    wanted = list(spoken_words(expected))
    return _edits(list(spoken_words(answer)), wanted), len(wanted)


def words_heard(answer: str) -> int:
    """In the transcript of a silent clip."""
    text = _SOUND.sub(" ", answer)
    return len(spoken_words(text)) if any(map(str.isalnum, text)) else 0


def _wer(answer: str, expected: str) -> float:
    errors, length = word_errors(answer, expected)
    return errors / length


def _cer(answer: str, expected: str) -> float:
    wanted = list(spoken_text(expected)) or [""]
    return _edits(list(spoken_text(answer)) or [""], wanted) / len(wanted)


WER = Task(_wer, correct="<= 30%", is_error_rate=True, library="jiwer")
CER = Task(_cer, correct="<= 15%", is_error_rate=True, library="jiwer")
