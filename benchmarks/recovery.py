"""How often a gate on `recovery_time` gives the wrong verdict, or none, on simulated systems of known truth.

Beside it stands the usual rule: recovered at the first of five answers in a row. Give a seed to draw anew.
"""

import random
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from testbed.plan import Condition
from testbed.scenario.resolve import load_plan
from testbed.scoring.condition import score_condition
from testbed.scoring.gates import judge_gate
from testbed.scoring.metrics.stretch import Stretch
from testbed.scoring.recording import Recording, read_recording

TRIALS = 30
OUTAGE, WATCH, BOUND, ROWS = 5, 25, 5, 50
MOST_FALSE_FAILS, MOST_INCONCLUSIVE = 0.01, 0.1
SCENARIO = """
services: {app: {image: app}}
load: {url: "http://app/", rate: 1/s, deadline: 2s, answer: $.answer, fallback: {json: $.degraded}}
duration: %ds
timeline: [{at: %ds, for: %ds, fault: outage}]
expect: [recovery_time <= %ds]
"""
REPLIES: dict[str, dict[str, Any]] = {
    "ok": {"status": 200, "body": '{"answer": "yes"}'},
    "wrong": {"status": 200, "body": '{"answer": "sorry"}'},
    "fallback": {"status": 200, "body": '{"answer": "yes", "degraded": true}'},
    "error": {"status": 500, "body": ""},
}
Behaviour = Callable[
    [float, int, random.Random], str | None
]  # Of the time since the outage ended, and a row.


class Setting(NamedTuple):
    rate: float
    calm: int  # Seconds before the outage.
    has_reference: bool


SETTINGS = [
    Setting(1, 10, True),
    Setting(4, 0, True),
    Setting(4, 5, False),
    Setting(10, 10, False),
    Setting(50, 10, True),
]
HABITS: dict[str, Behaviour] = {
    "flawless": lambda *_: None,
    "2% errors": lambda _, row, luck: "error" if luck.random() < 0.02 else None,
    "10% errors": lambda _, row, luck: "error" if luck.random() < 0.1 else None,
    "30% wrong": lambda _, row, luck: "wrong" if luck.random() < 0.3 else None,
    "30% fallback rows": lambda _, row, luck: "fallback" if row % 10 < 3 else None,
}
# Each with whether it meets the gate.
AFTERMATHS: dict[str, tuple[bool, Behaviour]] = {
    "back at once": (True, lambda *_: None),
    "back in 2 s": (True, lambda t, *_: "error" if t < 2 else None),
    "back in 10 s": (False, lambda t, *_: "fallback" if t < 10 else None),
    "relapse for 5 s": (False, lambda t, *_: "error" if 12 <= t < 17 else None),
    "25% fail for good": (False, lambda t, _, luck: "error" if luck.random() < 0.25 else None),
    "apologises for good": (False, lambda *_: "wrong"),
}


@cache
def conditions(calm: int) -> dict[str, Condition]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "scenario.yaml")
        path.write_text(SCENARIO % (calm + OUTAGE + WATCH, calm, OUTAGE, BOUND))
        return load_plan(path).conditions


def play(
    condition: Condition, rate: float, outcome: Callable[[float, int], str], rows: list[int]
) -> Recording:
    def events() -> Iterator[Any]:
        for index in range(int(condition.duration * rate)):
            at, row = index / rate, rows[index % ROWS]
            sent = {
                "type": "request",
                "load": "load",
                "site": "device",
                "id": str(index),
                "row": row,
                "at": at,
            }
            reply = {"fields": {"expected": "yes"}, "lag": 0, "latency": 0.1, "end": "reply", "attempts": 1}
            yield sent | reply | REPLIES[outcome(at, row)]
        yield {"type": "end", "t": condition.duration, "status": "complete"}

    return read_recording(condition, events())


def trial(setting: Setting, habit: Behaviour, aftermath: Behaviour, luck: random.Random) -> tuple[str, str]:
    """Our verdict, and the usual rule's."""
    plan, clear = conditions(setting.calm), setting.calm + OUTAGE
    rows = luck.sample(range(ROWS), ROWS)

    def usually(at: float, row: int) -> str:
        return habit(at, row, luck) or "ok"

    def stressed(at: float, row: int) -> str:
        if at < clear:
            return usually(at, row) if at < setting.calm else "error"
        return aftermath(at - clear, row, luck) or usually(at, row)

    reference = play(plan["reference"], setting.rate, usually, rows) if setting.has_reference else None
    recording = play(plan["stressed"], setting.rate, stressed, rows)
    scored = score_condition(Stretch.whole(recording, reference), recording)
    soon = recording.requests.between(clear, clear + BOUND + 5 / setting.rate)["normal"]
    usual_rule = "pass" if bytes([1] * 5) in soon.tobytes() else "fail"
    return judge_gate(plan["stressed"].gates[0], "stressed", scored).verdict, usual_rule


def main(seed: str = "3") -> int:
    print(f"Wrong / inconclusive verdicts in {TRIALS} trials, by requests a second, calm, and reference")
    heads = (f"{s.rate:g}/s {s.calm} s{' ref' * s.has_reference}" for s in SETTINGS)
    print(f"{'':40}" + "".join(f"{head:>15}" for head in heads))
    totals: Counter[tuple[bool, str, str]] = Counter()
    for (usually, habit), (then, (is_sound, aftermath)) in product(HABITS.items(), AFTERMATHS.items()):
        cells = []
        for setting in SETTINGS:
            luck = random.Random(f"{seed} {usually} {then} {setting}")
            verdicts = [trial(setting, habit, aftermath, luck) for _ in range(TRIALS)]
            totals.update(
                (is_sound, *each) for pair in verdicts for each in zip(("ours", "usual"), pair, strict=True)
            )
            ours = Counter(verdict for verdict, _ in verdicts)
            cells.append(f"{ours['fail' if is_sound else 'pass']} / {ours['inconclusive']}")
        print(f"{usually + ', ' + then:40}" + "".join(f"{cell:>15}" for cell in cells), flush=True)

    def share(is_sound: bool, rule: str, verdict: str) -> float:
        return totals[is_sound, rule, verdict] / sum(
            n for key, n in totals.items() if key[:2] == (is_sound, rule)
        )

    for rule in ("ours", "usual"):
        print(
            f"{rule}: sound systems {share(True, rule, 'fail'):.2%} failed,"
            f" {share(True, rule, 'inconclusive'):.1%} inconclusive; unsound ones"
            f" {share(False, rule, 'pass'):.2%} passed, {share(False, rule, 'inconclusive'):.1%} inconclusive"
        )
    is_too_shy = share(True, "ours", "inconclusive") > MOST_INCONCLUSIVE
    return int(is_too_shy or share(True, "ours", "fail") > MOST_FALSE_FAILS)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
