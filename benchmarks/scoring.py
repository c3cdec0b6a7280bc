"""Scores made-up runs of 100,000 and a million requests, beside the time to parse their history's JSON.

Replies may all differ by an id, or in the answer itself, which no memory of earlier grades then helps.
All times are CPU time. Give a number for a smaller run.
"""

import json
import random
import resource
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any, NamedTuple

from testbed.history.folder import RunFolder
from testbed.history.manifest import Manifest
from testbed.report.files import write_reports
from testbed.scenario.resolve import load_plan
from testbed.scoring.run import score_run

RATE, ROWS = 200, 500
SCENARIO = """
profile: 3G
services: {app: {image: app}}
load: {url: "http://app/ask", rate: %d/s, deadline: 5s, answer: $.answer, fallback: {json: $.degraded}}
duration: %ds
reference: false
timeline: [{name: blackout, at: 30s, for: 15s, every: 120s, fault: outage}]
expect: [success_rate >= 50%% during blackout, latency_p95 <= 4s]
"""
HEADERS = {"server": "BaseHTTP/0.6", "date": "Thu, 01 Jan 2026 00:00:00 GMT", "content-type": "text/json"}
MOST_RATIO, MOST_GROWTH, MOST_MEMORY, LARGEST_REPORT = 3, 1.25, 2**30, 3_000_000


class Figures(NamedTuple):
    parse: float
    score: float
    reports: float
    memory: int
    report_size: int
    is_repeatable: bool


def request(index: int, chance: random.Random, differing: str) -> dict[str, Any]:
    """Shaped like the sample RAG system's, with every outcome at every latency, for the fullest chart."""
    row, luck = index % ROWS, chance.random()
    fields = {"input": f"How far off the ground should carton {row} be stacked?", "expected": f"{row} cm"}
    event = {"type": "request", "load": "load", "site": "device", "id": f"load-{index}", "row": row}
    event |= {"fields": fields, "at": index / RATE, "lag": 0.001, "attempts": 1}
    if luck < 0.03:
        return event | {"latency": 5.0, "end": "timeout"}
    event["latency"] = round(5 * 10 ** chance.uniform(-3.5, 0), 6)
    if luck < 0.06:
        return event | {"end": "error", "error": "connection refused"}
    answer = f"Cartons are stacked on pallets, at least {row + (luck < 0.12)} cm above the floor."
    answer += f" See page {index} of the handbook." * (differing == "answers")
    body = {"answer": answer, "degraded": luck > 0.8} | ({"id": index} if differing == "replies" else {})
    status = 503 if luck < 0.09 else 200
    event["sends"] = [
        ["app", 0.001, event["latency"], status, 0.001, 0.0012, 0.0012, event["latency"], 210, 240]
    ]
    return event | {"end": "reply", "status": status, "headers": HEADERS, "body": json.dumps(body)}


def events(manifest: Manifest, count: int, differing: str) -> Iterator[dict[str, Any]]:
    chance = random.Random(0)
    yield {"type": "timeline", "t": 0, "scheduled": {"load": count}}
    for fault in manifest.plan.conditions["stressed"].faults:
        yield {"type": "fault", "t": fault.start, "id": fault.id, "event": "start"}
        yield {"type": "fault", "t": fault.end, "id": fault.id, "event": "end", "touched": {"packets": 1}}
    for index in range(count):
        yield request(index, chance, differing)
        if index % (RATE // 2) == 0:
            way = {"capacity": 1e6, "dropped": {"loss": index // 9000}}
            way |= {f"{k}_{unit}": index for k in ("offered", "delivered") for unit in ("packets", "bytes")}
            late = {"late_max": 0, "late_total": 0, "overrun": 0}
            yield {"type": "traffic", "t": index / RATE, "link": "uplink", "up": way, "down": way} | late
    yield {"type": "end", "t": count / RATE + 5, "status": "complete"}


def make_run(folder: RunFolder, count: int, differing: str) -> None:
    scenario = folder.path / "scenario.yaml"
    scenario.write_text(SCENARIO % (RATE, count // RATE))
    plan, started = load_plan(scenario), "2026-01-01T00:00:00Z"
    manifest = Manifest(run_id="bench", started=started, status="complete", scenario="", plan=plan)
    folder.write("manifest.json", manifest.model_dump_json())
    folder.log_path("stressed", "app").parent.mkdir(parents=True)
    with folder.history_path("stressed").open("w") as history:
        encode = json.JSONEncoder(separators=(",", ":")).encode
        history.writelines(f"{encode(event)}\n" for event in events(manifest, count, differing))
    with folder.log_path("stressed", "app").open("w") as log:
        log.writelines(f'[{index / RATE:9.3f}] "POST /ask HTTP/1.1" 200\n' for index in range(count))


def measure(count: int, differing: str) -> Figures:
    with tempfile.TemporaryDirectory() as path:
        folder = RunFolder(Path(path))
        make_run(folder, count, differing)
        began = time.process_time()
        with folder.history_path("stressed").open("rb") as history:
            for line in history:
                json.loads(line)
        parsed = time.process_time()
        run = score_run(folder)
        result = run.result
        scored = time.process_time()
        write_reports(run)
        written = time.process_time()
        if result.conditions["stressed"].requests != count or result.doubts:
            raise SystemExit(f"the run was not scored in full: {result.doubts}")
        return Figures(
            parsed - began,
            scored - parsed,
            written - scored,
            resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024),
            (folder.path / "report.html").stat().st_size,
            count > 10**5 or score_run(folder).result.model_dump_json() == result.model_dump_json(),
        )


def main(most: int = 10**6) -> None:
    print("requests   differing  parse s  score s  ratio  reports s  peak MB  report MB")
    found = []
    for count, differing in ((most // 10, "none"), (most, "none"), (most, "replies"), (most, "answers")):
        with ProcessPoolExecutor(1, get_context("spawn")) as fresh:  # So that each has its own peak memory.
            f = fresh.submit(measure, count, differing).result()
        found.append(f)
        print(
            f"{count:<11,}{differing:10}{f.parse:8.2f}{f.score:9.2f}"
            f"{f.score / f.parse:7.2f}{f.reports:11.2f}{f.memory / 2**20:9.0f}{f.report_size / 1e6:11.1f}"
        )
    small, large, distinct, _ = found
    growth = (large.score / large.parse) / (small.score / small.parse)
    targets = {
        f"scoring within {MOST_RATIO} times parsing, where answers repeat": all(
            f.score <= MOST_RATIO * f.parse for f in (large, distinct)
        ),
        f"linear growth (the ratio changes {growth:.2f} times)": growth <= MOST_GROWTH,
        "under 1 GB": large.memory < MOST_MEMORY,
        "report under 3 MB": large.report_size < LARGEST_REPORT,
        "the same result again": all(f.is_repeatable for f in found),
    }
    for target, is_met in targets.items():
        print(f"{'met   ' if is_met else 'MISSED'} {target}")
    sys.exit(not all(targets.values()))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
