"""Rewrites the table of metrics in docs/scoring.md from testbed/spec/metrics.py."""

import re
from pathlib import Path

from testbed.spec.metrics import METRICS

PAGE = Path(__file__).parent.parent / "docs/scoring.md"
_HEAD = "| Metric | Unit | Better | Definition | Needs |"


def table() -> str:
    rows = [
        (f"`{m.name}`", m.unit, m.better, m.definition, " and ".join(need.value for need in m.needs))
        for m in METRICS.values()
    ]
    return "".join(
        f"{line}\n" for line in [_HEAD, "| --- " * 5 + "|", *(f"| {' | '.join(r)} |" for r in rows)]
    )


if __name__ == "__main__":
    PAGE.write_text(re.sub(rf"{re.escape(_HEAD)}\n(\|.*\n)*", lambda _: table(), PAGE.read_text()))
