"""Scores a million answers in 20 subgroups, beside the time that parsing their JSON takes."""

import json
import random
import resource
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from tests.support.histories import Run, reply, request

REQUESTS, ROWS = 1_000_000, 2000
MOST_TIME, MOST_MEMORY = 4, 2**30
_WORDS = [f"{a}{b}{c}" for a in "bdklmnst" for b in "aeiou" for c in "lmnrs"]


def write_run(folder: Path, score: str) -> Run:
    """Each row has three answers, and every body is unlike the others, as it is with an id in it."""
    run = Run(folder, {"rate": "10000/s", "score": score, "group_by": "region"}, duration="100s")
    chance = random.Random(0)
    lines = []
    for row in range(ROWS):
        words = chance.choices(_WORDS, k=12)
        fields = {"input": "What was said?", "expected": " ".join(words), "region": f"region {row % 20}"}
        for answer in (words, words[2:], [*words[:5], "oh"]):
            event = request(
                row=row, fields=fields, id="@N", at="@T", **reply(answer=" ".join(answer), id="@N")
            )
            lines.append(json.dumps(event, separators=(",", ":")))
    path = run.folder.history_path("stressed")
    path.parent.mkdir()
    with path.open("w") as file:
        print(json.dumps({"type": "timeline", "t": 0, "scheduled": {"load": REQUESTS}}), file=file)
        for n in range(REQUESTS):
            print(chance.choice(lines).replace("@N", str(n)).replace('"@T"', str(n / 1e4)), file=file)
        print(json.dumps({"type": "end", "t": 105, "status": "complete"}), file=file)
    return run


def measure(score: str) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as folder:
        run = write_run(Path(folder), score)
        start = time.process_time()
        with run.folder.history_path("stressed").open("rb") as file:
            for line in file:
                json.loads(line)
        parsed = time.process_time()
        assert run.score().conditions["stressed"].requests == REQUESTS
        return parsed - start, time.process_time() - parsed


def main() -> int:
    print(f"{'score':10}{'parse':>9}{'score':>9}{'ratio':>7}  (target {MOST_TIME})")
    ratios = []
    for score in ("contains", "wer"):
        parsing, scoring = measure(score)
        ratios.append(scoring / parsing)
        print(f"{score:10}{parsing:8.1f}s{scoring:8.1f}s{ratios[-1]:7.1f}")
    memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(f"peak memory {memory / 2**20:.0f} MB (target {MOST_MEMORY / 2**20:.0f})")
    return int(max(ratios) > MOST_TIME or memory > MOST_MEMORY)


if __name__ == "__main__":
    sys.exit(main())
