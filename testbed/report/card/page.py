"""Writes the card, and the oversight document that stands beside it."""

import math

from testbed.errors import RigError
from testbed.plan import REFERENCE, SEVERE, STRESSED
from testbed.report import words
from testbed.report.card import facts, radar, rollout, setting
from testbed.report.card.fitting import fitted, height
from testbed.report.card.gates import in_words
from testbed.report.rendering import render
from testbed.report.saved_run import SavedRun

_FAILED_FIRST = {"fail": 0, "inconclusive": 1, "pass": 2}
_ROOM = {"roomy": 27, "snug": 34, "crowded": math.inf}  # Lines at each type size, as `_lines` counts them.


def _values(run: SavedRun) -> dict[str, object]:
    return {
        "run": run,
        "card": run.plan.card,
        "facts": facts,
        "setting": setting,
        "rollout": rollout.rollout(run),
        "rule": rollout.RULE,
        "evidence": rollout.EVIDENCE,
        "condition": run.plan.conditions[run.focus],
    }


def card_html(run: SavedRun) -> str:
    axes = radar.axes(run.suitability)
    lists = {
        "cautions": fitted(facts.cautions(run), 900, 9),
        "observed": fitted(facts.observed(run), 380, 4),
        "emulation": fitted(list(setting.emulation(run)), 520, 6),
    }
    lines = _lines(run, lists)
    return render(
        "card.html",
        **_values(run),
        **lists,
        columns=(REFERENCE, STRESSED, SEVERE),
        gates=sorted(run.gates, key=lambda row: _FAILED_FIRST[row.verdict]),
        in_words=in_words,
        axes=axes,
        edges=radar.edges(axes),
        density=next(name for name, room in _ROOM.items() if lines <= room),
    )


def _lines(run: SavedRun, lists: dict[str, list[str]]) -> float:
    """How many lines the parts of the card that vary would take at the usual size."""
    card, condition, arm = run.plan.card, run.plan.conditions[run.focus], run.result.arm_check
    context, duties = card.context, card.oversight
    return (
        height([" ".join(lists["cautions"])], 130, 7)
        + height([rollout.rollout(run).reason + facts.headline(run)], 60, 4)
        + 1.3 * max(0, len(facts.metric_rows(run)) - 6)
        + max(1.2 * min(len(run.gates), 5), height(words.worst_groups(run.result), 44, 3))
        + max(height([card.failure_handling], 40, 6), height(lists["observed"], 86, 6))
        + max(
            height([card.intended_use], 40, 4) + 2 + height([setting.boundary(condition)], 40, 3, label=26),
            height([context.description, context.region, context.users, "   ".join(context.tags)], 38, 2, 8),
            height([duties.review, duties.escalation, duties.monitoring], 40, 3, label=12)
            + 2 * bool(duties.description),
        )
        + max(
            6,
            height([" ".join(lists["emulation"])], 86, 6) + (height([arm.summary], 86, 2, 12) if arm else 0),
        )
    )


def oversight_markdown(run: SavedRun) -> str:
    return render("oversight.md.j2", **_values(run))


def card_pdf(html: str) -> bytes:
    try:
        from weasyprint import HTML
    except (ImportError, OSError) as error:
        raise RigError(
            f"--pdf needs WeasyPrint and Pango ({error}). Run `pip install 'lowres-testbed[pdf]'`,"
            " or print card.html from a browser"
        ) from error
    pdf: bytes = HTML(string=html).write_pdf()
    return pdf
