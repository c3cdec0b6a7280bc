"""Whether `explore` finds twelve flaws that its search was not developed on, and spares their mended twins.

It names flaws only by id. `support/flawed` holds the answers, so whoever tunes the search should keep out.
`--confirm` checks the benchmark itself.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import yaml

sys.path.insert(0, str(Path(__file__).parents[1]))

from benchmarks.support.flawed.catalogue import FLAWS, PLAIN_OUTAGE, Flaw, Timeline
from benchmarks.support.flawed.systems import GATES, write_system

PASS, FAIL, INCONCLUSIVE = 0, 1, 3
RUNS_AT_ONCE, TRIES = 3, 3
CALM_SECONDS = 9.5  # After the last fault: enough for the gate on recovery to fail.


def testbed(*words: object) -> int:
    done = subprocess.run([sys.executable, "-m", "testbed", *map(str, words)], capture_output=True, text=True)
    if done.returncode not in (PASS, FAIL, INCONCLUSIVE):
        print(done.stderr.strip(), file=sys.stderr, flush=True)
    return done.returncode


def play(scenario: Path, folder: Path) -> int:
    """The exit code. A run that was inconclusive, as on a busy host, is played again."""
    folder.mkdir(parents=True, exist_ok=True)
    for _ in range(TRIES):
        out = Path(tempfile.mkdtemp(prefix="run-", dir=folder))
        code = testbed("run", scenario, "--discard-writes", "--out", out)
        if code != INCONCLUSIVE:
            break
    return code


def play_timeline(folder: Path, system: str, flaw: str, timeline: Timeline) -> int:
    end = max(
        float(entry["at"].removesuffix("s")) + float(entry["for"].removesuffix("s")) for entry in timeline
    )
    keys = {"timeline": timeline, "expect": GATES[system], "duration": f"{end + CALM_SECONDS:g}s"}
    return play(write_system(folder, system, flaw, **keys), folder)


def confirm(flaws: list[Flaw], out: Path) -> bool:
    held = 0
    with ThreadPoolExecutor(RUNS_AT_ONCE) as pool:
        runs = {
            flaw.name: [
                pool.submit(play_timeline, out / "confirm" / flaw.name / case, flaw.system, planted, timeline)
                for case, planted, timeline in [
                    ("flawed", flaw.name, flaw.timeline),
                    ("twin", "none", flaw.timeline),
                    ("outage", flaw.name, PLAIN_OUTAGE),
                ]
            ]
            for flaw in flaws
        }
        for name, futures in runs.items():
            flawed, twin, outage = (future.result() for future in futures)
            holds = (flawed, twin, outage) == (FAIL, PASS, PASS)
            held += holds
            print(
                f"{name}: {'holds' if holds else 'DOES NOT HOLD'}; its timeline exits {flawed}, "
                f"and {twin} on the twin; a plain outage exits {outage}",
                flush=True,
            )
    print(f"{held} of {len(flaws)} hold")
    return held == len(flaws)


def explore(scenario: Path, out: Path, budget: str, seed: int) -> tuple[int, dict[str, Any]]:
    code = testbed("explore", scenario, "--budget", budget, "--seed", seed, "--out", out)
    report = out / "explore.json"
    return code, json.loads(report.read_text()) if report.exists() else {"failures": [], "trials": 0}


def replay(written: Path, flaw: Flaw, folder: Path) -> tuple[int, int]:
    """The exit codes of a failure's scenario as it was written, and on the twin."""
    twin = write_system(folder / "twin", flaw.system)
    moved = twin.with_name(written.name)
    keys = yaml.safe_load(written.read_text())
    moved.write_text(yaml.safe_dump({**keys, "extends": twin.name}))
    with ThreadPoolExecutor(2) as pool:
        flawed, mended = pool.map(play, [written, moved], [folder / "replays", folder / "twin-replays"])
    return flawed, mended


def seek(flaw: Flaw, folder: Path, budget: str, seed: int) -> bool:
    """It is found if the scenario of some reported failure fails on this system, and passes on its twin."""
    scenario = write_system(folder / "system", flaw.system, flaw.name)
    code, report = explore(scenario, folder / "found", budget, seed)
    failures = sorted(report["failures"], key=lambda failure: failure["found_after"])
    found, details = False, f"exit {code}"
    for failure in failures:
        written = folder / "found" / "failures" / f"{failure['name']}.yaml"
        faults = len(yaml.safe_load(written.read_text()).get("timeline") or [])
        flawed, twin = replay(written, flaw, folder)
        details = (
            f"after {failure['found_after']:.0f} s; faults {faults}, needed {flaw.faults_needed}; "
            f"replay exits {flawed}, and {twin} on the twin"
        )
        if found := (flawed, twin) == (FAIL, PASS):
            break
    verdict = "found" if found else "NOT BORNE OUT" if failures else "NOT FOUND"
    print(
        f"{flaw.name}: {verdict}; {details}; failures {len(failures)}, trials {report['trials']}", flush=True
    )
    return found


def spare(system: str, folder: Path, budget: str, seed: int) -> bool:
    code, report = explore(write_system(folder / "system", system), folder / "found", budget, seed)
    print(f"{system} twin, seed {seed}: exit {code}; trials {report['trials']}", flush=True)
    for failure in report["failures"]:
        print(f"  {failure['sentence']}", flush=True)
    return code == PASS


def measure(flaws: list[Flaw], out: Path, options: argparse.Namespace) -> bool:
    sought = [] if options.twins_only else flaws
    found = [seek(flaw, out / flaw.name, options.budget, options.seed) for flaw in sought]
    spared = [
        spare(system, out / f"{system}-twin-{seed}", options.budget, seed)
        for system in dict.fromkeys(flaw.system for flaw in flaws)
        for seed in range(options.seed, options.seed + options.seeds)
    ]
    print(
        f"{sum(found)} of {len(found)} flaws found, and {sum(spared)} of {len(spared)} explorations "
        f"of twins passed, in {options.budget} each"
    )
    return all(found + spared)


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--confirm", action="store_true", help="play the known timelines; explore nothing")
    parser.add_argument("--budget", default="2m", help="for each exploration (default: 2m)")
    parser.add_argument("--only", nargs="+", choices=FLAWS, metavar="NAME", help="these, and their twins")
    parser.add_argument("--out", type=Path, help="keeps the explorations; the same folder resumes them")
    parser.add_argument("--seed", type=int, default=1, help="of the flaws, and the twins' first (default: 1)")
    parser.add_argument("--seeds", type=int, default=5, help="for each twin; 0 skips them (default: 5)")
    parser.add_argument("--twins-only", action="store_true", help="explore no flawed system")
    options = parser.parse_args()
    flaws = [FLAWS[name] for name in options.only or FLAWS]
    with tempfile.TemporaryDirectory() as scratch:
        out = (options.out or Path(scratch)).resolve()
        return confirm(flaws, out) if options.confirm else measure(flaws, out, options)


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
