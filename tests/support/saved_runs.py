"""Made-up runs saved as `testbed run` leaves them, and the commands that read several."""

import json
from datetime import UTC, datetime, timedelta
from itertools import count

from testbed.experiments.comparing.compare import compare_sides, read_side
from tests.support.histories import BLACKOUT, Run, between

NAIVE = between(20, 35, "timeout")
RESILIENT = between(20, 35, "fallback")
HOSTILE = "<script>alert(1)</script>\x1b[2J[bold]"
DOUBT = {"type": "doubt", "t": 1, "kind": "link_late", "detail": "the link ran late"}

_days = count()


def saved(path, behave=RESILIENT, play=None, manifest=None, **keys):
    """Each is a day later than the last. `play` goes to `histories.history`, and `keys` into the scenario."""
    path.parent.mkdir(parents=True, exist_ok=True)
    run = Run(path, **{"name": "rag", "timeline": [BLACKOUT]} | keys).play(behave, **play or {})
    run.folder.write("result.json", run.score().model_dump_json())
    started = datetime(2026, 1, 1, tzinfo=UTC) + timedelta(days=next(_days))
    facts = json.loads((path / "manifest.json").read_text()) | {"started": started.isoformat()}
    run.folder.write("manifest.json", json.dumps(facts | (manifest or {})))
    return path


def compared(baseline, candidate):
    return compare_sides(read_side(baseline), [read_side(candidate)]).comparisons[0]


def change_in(comparison, metric, during=None):
    return next(change for change in comparison.changes if (change.metric, change.during) == (metric, during))
