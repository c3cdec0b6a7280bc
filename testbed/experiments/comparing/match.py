"""Ranks the systems that were tested under conditions at least as hard as someone's own."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Literal

from pydantic import BaseModel

from testbed.errors import InputError
from testbed.experiments.comparing.changes import Reading
from testbed.experiments.comparing.hardness import device_of, easier_than, excess, uplink_of
from testbed.experiments.comparing.likeness import conditions_key, request_facts, system_key
from testbed.experiments.comparing.saved import LeftOut, SavedRun, distrust, find_runs
from testbed.plan import REFERENCE, STRESSED
from testbed.scoring.remark import Prose
from testbed.spec.context import STATED_TAGS, TESTED_TAGS, tested_tags
from testbed.spec.profile import Profile
from testbed.spec.quantities import format_size
from testbed.spec.suggest import unknown

_SHOWN = ("success_rate", "silent_failure_rate", "latency_p95", "peak_memory")
# Notes without which a number would mislead. `plan` has those on closed loops and simulated models.
_QUALIFYING = ("plan", "unchecked", "against")


class Entry(BaseModel):
    rank: int = 0  # Equals share one.
    system: Prose
    runs: list[Prose]
    condition: str
    tested: Prose
    tags: list[str]
    verdict: Literal["pass", "fail", "no gates"]
    failures: list[Prose]
    suitability: int | None = None  # Given only where the whole ranking shares one test and one formula.
    metrics: dict[str, Reading]
    cautions: list[Prose]


class Ranking(BaseModel):
    application: str
    ranked_by: Literal["suitability", "success_rate"]
    entries: list[Entry]
    notes: list[str]


class Matches(BaseModel):
    format: int = 1
    profile: Profile
    rankings: list[Ranking]
    left_out: list[LeftOut]


@dataclass(frozen=True)
class _Test:
    run: SavedRun
    condition: str

    @property
    def key(self) -> str:
        return conditions_key(self.run, self.condition)

    @property
    def build(self) -> object:
        images = self.run.manifest.images
        return {key: image for key, image in images.items() if key.startswith(f"{self.condition}/")}

    @property
    def formula(self) -> tuple[tuple[float, bool], ...] | None:
        """Two suitability scores mean the same only if this is the same."""
        score = self.run.result.suitability
        if score is None or self.condition != STRESSED:
            return None
        return tuple((part.weight, part.score is None) for part in score.dimensions.values())

    @property
    def tags(self) -> list[str]:
        condition = self.run.plan.conditions[self.condition]
        link = uplink_of(condition)
        return self.run.plan.card.context.tags + tested_tags(
            link.shape, link.intermittent, device_of(condition)
        )


def match_runs(asked: Profile, folder: Path, tags: Sequence[str] = ()) -> Matches:
    tags = [_tag(tag) for text in tags for tag in text.split(",")]
    runs, left_out = find_runs(folder)
    by_system: dict[tuple[str, str, str | None], list[_Test]] = defaultdict(list)
    for run in runs:
        names = [name for name in run.plan.conditions if name != REFERENCE]
        faults = {name: _why_not(asked, _Test(run, name), tags) for name in names}
        fit = [name for name in names if not faults[name]]
        if fit:
            key = (run.plan.application, system_key(run, fit[0]), run.plan.card.version)
            by_system[key].append(_Test(run, fit[0]))
        else:
            reasons = min(faults.values(), key=len, default=["it played only the reference condition"])
            left_out.append(LeftOut(run=str(run.path), reasons=reasons))

    by_application: dict[str, list[list[_Test]]] = defaultdict(list)
    for (application, _, _), tests in by_system.items():
        # By nearness and date alone: choosing by the result would flatter whoever ran most.
        nearest = min(reversed(tests), key=lambda t: excess(asked, t.run.plan.conditions[t.condition]))
        used = [test for test in tests if (test.key, test.build) == (nearest.key, nearest.build)]
        by_application[application].append(used)
        why = f"{nearest.run.path} tests this system nearer to your conditions, or later"
        left_out += [LeftOut(run=str(test.run.path), reasons=[why]) for test in tests if test not in used]
    rankings = [_ranking(name, systems, asked) for name, systems in sorted(by_application.items())]
    return Matches(profile=asked, rankings=rankings, left_out=left_out)


def _tag(text: str) -> str:
    tag = "-".join(text.lower().replace("_", " ").split())
    if tag not in STATED_TAGS | TESTED_TAGS:
        raise InputError(f"--tag: {unknown('context tag', text, STATED_TAGS | TESTED_TAGS)}")
    return tag


def _why_not(asked: Profile, test: _Test, tags: Sequence[str]) -> list[str]:
    result = test.run.result
    if why := distrust(result):
        return [why]
    reasons = easier_than(asked, test.run, test.condition)
    reasons += [f"it lacks the tag {tag}" for tag in tags if tag not in test.tags]
    condition = result.conditions[test.condition]
    if condition.emulated:
        reasons.append("it was emulated by qemu, so its timing is not a device's")
    if condition.status not in ("complete", "start_failed"):
        reasons.append(f"it never played {test.condition}")
    elif not _failures(test):
        unjudged = [g for g in result.gates if (g.condition, g.verdict) == (test.condition, "inconclusive")]
        reasons += [f"it is inconclusive: `{gate.text}` could not be judged" for gate in unjudged]
    return reasons


def _failures(test: _Test) -> list[str]:
    result = test.run.result
    # The gates of `stressed` hold for a run that is ranked by `severe`, too.
    failures = [
        g.text for g in result.gates if g.verdict == "fail" and g.condition in (test.condition, STRESSED)
    ]
    if result.conditions[test.condition].status == "start_failed":
        failures.append("it did not start")
    if result.arm_check is not None and result.arm_check.status == "failed":
        failures.append("its ARM build does not run")
    return failures


def _ranking(application: str, systems: list[list[_Test]], asked: Profile) -> Ranking:
    played = [
        test for tests in systems for test in tests if test.run.result.conditions[test.condition].requests
    ]
    is_one_test = len({test.key for test in played}) <= 1
    formulas = {test.formula for test in played}
    by_score = is_one_test and len(formulas) == 1 and None not in formulas
    entries = [_entry(tests, asked) for tests in systems]
    for entry, tests in zip(entries, systems, strict=True):
        scores = [test.run.result.suitability.score for test in tests if test.run.result.suitability]
        entry.suitability = int(fmean(scores)) if by_score and scores and tests[0] in played else None

    def standing(entry: Entry) -> tuple[int, float]:
        number = entry.suitability if by_score else entry.metrics["success_rate"].value
        return ("pass", "no gates", "fail").index(entry.verdict), 1 if number is None else -number

    entries.sort(key=standing)
    for entry in entries:
        entry.rank = 1 + sum(standing(other) < standing(entry) for other in entries)
    notes = []
    if not is_one_test:
        notes.append("They were tested under different conditions, and a harder test lowers success_rate.")
    elif played and not by_score:
        notes.append("They have no suitability scores with the same weights and measured dimensions.")
    if len({str(request_facts(test.run, test.condition)["dataset"]) for test in played}) > 1:
        notes.append("They answered different datasets, so the order says little about which is better.")
    if len({tuple(g.text for g in t.run.plan.conditions[t.condition].gates) for t in played}) > 1:
        notes.append("Each was held to its own gates.")
    ranked_by: Literal["suitability", "success_rate"] = "suitability" if by_score else "success_rate"
    return Ranking(application=application, ranked_by=ranked_by, entries=entries, notes=notes)


def _entry(tests: list[_Test], asked: Profile) -> Entry:
    run, name = tests[-1].run, tests[-1].condition
    condition, card = run.plan.conditions[name], run.plan.card
    link, hardware = uplink_of(condition), device_of(condition)
    tested = [link.label + " intermittent" * link.intermittent]
    if hardware is not None:
        tested += [hardware.label] * bool(hardware.preset) + (
            [format_size(hardware.memory)] if hardware.memory else []
        )
    tested += dict.fromkeys(fault.name for fault in condition.faults if not fault.generated)
    failures = list(dict.fromkeys(failure for test in tests for failure in _failures(test)))
    notes = (note for test in tests for note in test.run.result.notes if note.condition == name)
    cautions = list(dict.fromkeys(note.text for note in notes if note.kind in _QUALIFYING))
    if len({test.run.plan.seed for test in tests}) < len(tests):
        cautions.append("these runs count as one system; if they are variants, give each its own name")
    check, is_native = run.result.arm_check, run.manifest.host.get("arch") in ("aarch64", "arm64")
    is_proven = is_native or (check is not None and check.status in ("ran", "failed"))
    if asked.hardware is not None and asked.hardware.is_arm and not is_proven:
        cautions.append("its ARM build was not shown to run")
    return Entry(
        system=" ".join(filter(None, (card.system or run.plan.name, card.version, run.variant))),
        runs=[str(test.run.path) for test in tests],
        condition=name,
        tested=", ".join(tested),
        tags=tests[-1].tags,
        verdict="fail" if failures else "pass" if condition.gates else "no gates",
        failures=failures,
        metrics={m: Reading.of(m, [test.run.result.conditions[name] for test in tests]) for m in _SHOWN},
        cautions=cautions,
    )
