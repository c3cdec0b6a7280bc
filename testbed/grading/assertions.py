"""promptfoo's assertions, such as `icontains: Paris`, which take the place of the score for their row."""

import csv
import re
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

ASSERTS = "expected_is_assertion"  # The field that marks such a row. A run saved without it stays literal.

_HONOURED = re.compile(r"equals|starts-with|i?contains(-any|-all)?")
_REFUSED = re.compile(
    r"(is|contains|context|model-graded|rouge|perplexity|trace|tool-call|similar|llm|search)-[a-z0-9-]+"
    r"|regex|similar|javascript|python|fn|eval|webhook|levenshtein|factuality|answer-relevance|g-eval"
    r"|bleu|gleu|finish-reason|select-best|max-score|conversation-relevance|word-count"
)
_EVERYDAY = re.compile(r"cost|latency|grade|classifier|moderation|perplexity|meteor|ruby|pi|guardrails")
_CELL = re.compile(r"(not-)?([a-z][a-z0-9-]*)(\([\d.]+\))?(?::(.*))?", re.DOTALL)
_TESTS: dict[str, Callable[[str, str], bool]] = {"equals": str.__eq__, "starts-with": str.startswith}


class Assertion(NamedTuple):
    kind: str
    values: list[str]
    is_negated: bool

    def holds(self, answer: str) -> bool:
        test = _TESTS.get(self.kind, str.__contains__)
        fold = str.lower if self.kind.startswith("i") else str
        results = [test(fold(answer), fold(value)) for value in self.values]
        return (any(results) if self.kind.endswith("-any") else all(results)) != self.is_negated


@lru_cache(maxsize=2**15)
def assertion_in(cell: str, is_promptfoo_file: bool = False) -> Assertion | None:
    """None for an ordinary answer. Only in promptfoo's own file is "cost: 5" or a bare "is-safe" not one."""
    if is_promptfoo_file and cell.startswith(("file://", "package:")):
        raise _refusal(cell.partition(":")[0])
    if not (match := _CELL.fullmatch(cell)):
        return None
    negated, kind, threshold, value = match.groups()
    if value is None and not threshold:
        if kind.startswith(("is-", "contains-")) and (is_promptfoo_file or kind.endswith("-json")):
            raise _refusal(cell)
        return None
    if _HONOURED.fullmatch(kind):
        text = (value or "").strip()
        is_list = kind.endswith(("-any", "-all"))
        parts = next(csv.reader([" ".join(text.splitlines())], skipinitialspace=True)) if is_list else [text]
        if not (values := [part.strip() for part in parts if part.strip()]):
            raise ValueError(f"the assertion `{kind}` has nothing to look for")
        return Assertion(kind, values, bool(negated))
    if _REFUSED.fullmatch(kind) or (is_promptfoo_file and _EVERYDAY.fullmatch(kind)):
        raise _refusal(f"{negated or ''}{kind}")
    return None


def _refusal(kind: str) -> ValueError:
    return ValueError(
        f"the assertion `{kind}` cannot be honoured; use equals, starts-with, contains or icontains,"
        " or read the cell yourself with `score: file.py:function`"
    )
