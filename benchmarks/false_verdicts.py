"""Plays generated systems on the real rig, and holds each verdict to what the system's own log shows."""

import argparse
import json
import os
import select
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from queue import SimpleQueue

from rich.console import Console
from rich.table import Table

REPOSITORY = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(REPOSITORY))
from tests.support.generated import tally  # noqa: E402
from tests.support.generated.gates import Gate  # noqa: E402
from tests.support.generated.parts import Design  # noqa: E402
from tests.support.generated.scenario import write_programs  # noqa: E402
from tests.support.generated.systems import GeneratedSystem, truth_of_run  # noqa: E402

TARGETS = {tally.FALSE_PASS: 0, tally.FALSE_FAIL: 0.01, tally.INCONCLUSIVE: 0.1}
DEADLINE = 180
STAGGER = 3  # Seconds between the players' first starts. Starting is what takes the processor.


class Player:
    """A process that plays one system after another with the testbed of one checkout."""

    def __init__(self, checkout: Path, first_start: float):
        self._checkout, self._first_start, self._process = checkout, first_start, None

    def play(self, folder: Path) -> dict:
        if not (folder / "run").exists():
            time.sleep(max(0, self._first_start - time.monotonic()))
        self._process = process = self._process or subprocess.Popen(
            [sys.executable, "-P", REPOSITORY / "benchmarks/support/player.py"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": str(self._checkout)},
            text=True,
        )
        print(folder, file=process.stdin, flush=True)
        if select.select([process.stdout], [], [], DEADLINE)[0] and (line := process.stdout.readline()):
            return json.loads(line)
        self.close()
        return {"error": f"the testbed died, or gave no result in {DEADLINE} s"}

    def close(self):
        if self._process is not None:
            with self._process as process:
                process.kill()  # Its rig tears down when its input closes.
            self._process = None


def prepare(seed: int, folder: Path) -> tuple[Design, list[Gate]]:
    """A system that was played before is read back, as the generator may have changed since."""
    result = folder / "run/result.json"
    if not result.exists() or json.loads(result.read_text())["status"] == "interrupted":
        shutil.rmtree(folder, ignore_errors=True)
        system = GeneratedSystem(seed, folder)
        write_programs(system.design, folder)
        (folder / "gates.json").write_text(json.dumps(system.gates))
    design, gates = (json.loads((folder / name).read_text()) for name in ("design.json", "gates.json"))
    return Design(**design), [Gate(*gate) for gate in gates]


def measure(checkout: Path, seeds: range, root: Path, at_once: int) -> list[tally.Judged]:
    began, idle = time.monotonic(), SimpleQueue()

    def one(seed):
        folder = root / f"seed-{seed}"
        design, gates = prepare(seed, folder)
        result = (player := idle.get()).play(folder)
        idle.put(player)
        if (truth := truth_of_run(design, folder / "run")) and truth.was_disturbed():
            print(f"seed {seed} failed before its fault: the host was too busy", flush=True)
        return tally.judge(seed, gates, truth, result)

    judged = []
    with ExitStack() as stack:
        for number in range(at_once):
            idle.put(player := Player(checkout, began + number * STAGGER))
            stack.callback(player.close)
        pool = ThreadPoolExecutor(at_once)
        stack.callback(pool.shutdown, cancel_futures=True)
        for verdicts in pool.map(one, seeds):
            judged += verdicts
            for each in verdicts:
                if each.kind != tally.RIGHT:
                    print(each, flush=True)
    print(f"{checkout}: {len(seeds)} systems in {time.monotonic() - began:.0f} s, {at_once} at once")
    return judged


def show(columns: dict[str, list[tally.Judged]]) -> None:
    table = Table("", "", "all", "truly fail", *tally.KINDS, box=None)
    counted = {label: tally.counts(judged) for label, judged in columns.items()}
    metrics = sorted({subject for own in counted.values() for subject in own} - {"system", "gates"})
    for subject in ("system", "gates", *metrics):
        for label, own in counted.items():
            if row := own[subject]:
                cells = (f"{row[kind]} ({row[kind] / row['all']:.1%})" for kind in tally.KINDS)
                table.add_row(subject, label, str(row["all"]), str(row["truly fail"]), *cells)
    Console(width=150).print(table)


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=100_000, help="the first seed")
    parser.add_argument("--count", type=int, default=300, help="how many systems; 0 plays only the baseline")
    parser.add_argument("--at-once", type=int, default=5 * os.cpu_count() // 2)
    parser.add_argument("--keep", type=Path, help="keeps the runs here; those already here are only scored")
    parser.add_argument("--baseline", type=Path, help="another checkout, to play the first systems too")
    parser.add_argument("--baseline-count", type=int, default=60)
    options = parser.parse_args()
    plays = [("this", REPOSITORY, options.count)]
    plays += [("baseline", options.baseline.resolve(), options.baseline_count)] if options.baseline else []
    for _, checkout, _ in plays:
        if not (checkout / "testbed/api.py").exists():
            parser.error(f"{checkout} is no checkout of the testbed")
    with tempfile.TemporaryDirectory() as scratch:
        root, first = (options.keep or Path(scratch)).resolve(), options.first
        columns = {
            label: measure(checkout, range(first, first + count), root / label, options.at_once)
            for label, checkout, count in plays
        }
    show(columns)
    print("targets:", ", ".join(f"{kind} at most {most:.0%}" for kind, most in TARGETS.items()))
    counted = tally.counts(columns["this"])
    # Of gates too, since one that truly fails would hide another's false pass.
    rows = (counted["system"], counted["gates"])
    return all(row[kind] <= most * row["all"] for row in rows for kind, most in TARGETS.items())


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
