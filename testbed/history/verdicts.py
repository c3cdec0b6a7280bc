"""`verdicts.jsonl`: what a judge said of each answer, so that scoring never has to ask it."""

import hashlib
import json
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from testbed.history.folder import RunFolder

FILE = "verdicts.jsonl"


class Case(NamedTuple):
    model: str
    question: str
    expected: tuple[str, ...]
    answer: str

    @property
    def key(self) -> str:
        return hashlib.sha256(json.dumps(self).encode()).hexdigest()[:32]


Verdict = bool | str  # Whether the answer is right, or why the judge did not say.
Verdicts = Callable[[Case], Verdict | None]  # None for a case that the judge was never asked.


def never_asked(case: Case) -> None:
    """The verdicts of a run that has none."""


def read_verdicts(folder: RunFolder) -> Verdicts:
    """A damaged line is left out, so its case counts as one with no verdict."""
    verdicts: dict[str, Verdict] = {}
    with suppress(OSError), (folder.path / FILE).open("rb") as file:
        for line in file:
            with suppress(ValueError):
                match json.loads(line):
                    case {"key": str(key), "verdict": bool(verdict) | str(verdict)}:
                        verdicts[key] = verdict
    return lambda case: verdicts.get(case.key)


def write_verdicts(folder: RunFolder, verdicts: dict[Case, Verdict]) -> None:
    """With their cases, so that people can check them."""
    lines = ({"key": case.key, "verdict": verdict, **case._asdict()} for case, verdict in verdicts.items())
    folder.write(FILE, "".join(json.dumps(line, ensure_ascii=False) + "\n" for line in lines))
