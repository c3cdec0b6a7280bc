"""Reads a row's `expected` as other tools save it: a list in a cell, an assertion, or silence."""

import ast
import json
import re
import warnings
from contextlib import suppress

from testbed.grading.assertions import ASSERTS, assertion_in
from testbed.spec.judging import SCORES, Judging
from testbed.workload.workload import Fields

_QUOTED = re.compile(r"""'(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*\"""")
# NumPy, and so a Hugging Face dataset saved as CSV, puts no commas between the items.
_LIST = re.compile(rf"\[\s*+(?:(?:{_QUOTED.pattern})[\s,]*+)*+\]")


def read_label(fields: Fields, load: Judging) -> None:
    """Leaves `expected` out where the row has none. May raise ValueError."""
    expected = fields.get("expected")
    if expected == "" and load.transcribes:
        return
    if expected and load.score in SCORES and load.against == "expected":  # One's own scorer reads the cell.
        if isinstance(expected, str) and _LIST.fullmatch(expected):
            whole = [expected] if load.score == "exact" else []  # The answer itself may be that list.
            expected = fields["expected"] = [*_items(expected), *whole]
        is_promptfoo_file = any(name.startswith("__expected") for name in fields)
        cells = [expected] if isinstance(expected, str) else expected
        assertions = [assertion_in(cell, is_promptfoo_file) for cell in cells]
        if any(assertions):
            fields[ASSERTS] = True
    if not expected:
        fields.pop("expected", None)


def _items(cell: str) -> list[str]:
    return list(dict.fromkeys(filter(None, (_unquoted(item).strip() for item in _QUOTED.findall(cell)))))


def _unquoted(item: str) -> str:
    for read in (json.loads, ast.literal_eval):
        with suppress(ValueError, SyntaxError), warnings.catch_warnings(action="ignore"):
            return str(read(item).encode().decode())  # Half of a surrogate pair is not text.
    raise ValueError(f"the list in `expected` holds {item[:60]}, which cannot be read as text")
