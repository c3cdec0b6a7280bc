"""Plays systems that each fail a gate for one known cause, and holds the first reason to that cause.

The rules were mended against `practice`. `held_out` has other shapes, on another HTTP stack, and is the set
whose figure is quoted: change no rule to suit it without writing a new one. Needs root.

    python benchmarks/reasons.py [held_out | practice | NAME...] [--keep FOLDER]
"""

import argparse
import json
import os
import sys
import tempfile
from collections import Counter
from pathlib import Path

import yaml
from support.known_causes import HELD_OUT, PRACTICE, WEIGHTS, WEIGHTS_SIZE, Known

from testbed import api
from testbed.scoring.result import Reason

LEAST_TRUE = 0.9
SETS = {"held_out": HELD_OUT, "practice": PRACTICE}


def play(system: Known, folder: Path) -> list[Reason] | str:
    """Its gate's reasons, or why it has none. A run that is already in the folder is only scored."""
    if (folder / "run").exists():
        result = api.score(folder / "run")
    else:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "scenario.yaml").write_text(yaml.safe_dump(system.scenario, sort_keys=False))
        if WEIGHTS in json.dumps(system.scenario):
            (folder / WEIGHTS).write_bytes(os.urandom(2**20) * (WEIGHTS_SIZE // 2**20))
        result = api.run(folder / "scenario.yaml", out=folder / "run")
        (folder / WEIGHTS).unlink(missing_ok=True)
    gate = result.gates[0]
    return gate.why or f"the gate's verdict was {gate.verdict}: {gate.reason or gate.value}"


def mark(system: Known, reason: Reason) -> str:
    if reason.kind == "unknown":
        return "unknown"
    is_there = system.where in (reason.service, reason.link)
    is_there |= reason.kind in ("lookup", "retries") and f" {system.where} " in reason.text
    if is_there and reason.kind == system.kind:
        return "true"
    return "vague" if is_there and reason.kind in ("slow_service", "slow_link") else "false"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    every = HELD_OUT | PRACTICE
    parser.add_argument("names", nargs="*", default=["held_out"], metavar="NAME")
    parser.add_argument("--keep", type=Path, help="where to keep the runs")
    arguments, marks = parser.parse_args(), Counter[str]()
    if strangers := set(arguments.names) - {*SETS, *every}:
        parser.error(f"no such system: {', '.join(strangers)}; there are {', '.join([*SETS, *every])}")
    with tempfile.TemporaryDirectory(dir="/var/tmp") as scratch:  # Files in /tmp may never leave memory.
        for name in (name for given in arguments.names for name in SETS.get(given, [given])):
            found = play(every[name], (arguments.keep or Path(scratch)) / name)
            verdict, text = (
                ("unjudged", found)
                if isinstance(found, str)
                else (mark(every[name], found[0]), found[0].text)
            )
            marks[verdict] += 1
            print(f"{verdict:9}{name}: {text}", flush=True)
    print(", ".join(f"{count} {verdict}" for verdict, count in marks.most_common()))
    return int(bool(marks["false"]) or marks["true"] < LEAST_TRUE * marks.total())


if __name__ == "__main__":
    sys.exit(main())
