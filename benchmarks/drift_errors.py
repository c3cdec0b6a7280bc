"""How often `testbed drift` raises a false alarm, and how often it finds a real change. It needs no rig."""

import json
import sys
import tempfile
from pathlib import Path
from random import Random

sys.path.insert(0, str(Path(__file__).parents[1]))

from testbed.experiments.comparing.compare import read_side
from testbed.experiments.comparing.drift import find_drift
from testbed.spec.arrivals import Replay
from testbed.workload.arrivals.replies import ReplyReader
from tests.support.saved_runs import saved

TRIALS, REQUESTS, DAYS = 200, 1000, 5
# The field's share of failures, how many times slower it is, and whether its failures come in runs of ten.
FIELDS = {
    "Same": (0.03, 1, False),
    "Same, with failures in runs of ten": (0.03, 1, True),
    "Failures 3% to 15%": (0.15, 1, False),
    "50% slower": (0.03, 1.5, False),
}


def wait(random):
    return round(random.lognormvariate(-1, 0.5), 3)


def is_drift(folder, seed, failing, slower, in_runs):
    random = Random(seed)
    run = saved(folder / "run", lambda _: "error" if random.random() < 0.03 else {"latency": wait(random)})
    lines, fails = [], False
    for place in range(REQUESTS):
        fails = fails if in_runs and place % 10 else random.random() < failing
        at = 1.77e9 + place * DAYS * 86400 / REQUESTS
        lines.append(
            json.dumps({"ts": at, "status": 500 if fails else 200, "duration_s": slower * wait(random)})
        )
    (log := folder / "log.jsonl").write_text("\n".join(lines))
    return find_drift(read_side(run), [Replay(trace=str(log))], ReplyReader()).verdict == "drift"


def main():
    shares = {}
    for name, field in FIELDS.items():
        found = 0
        for trial in range(TRIALS):
            with tempfile.TemporaryDirectory() as folder:
                found += is_drift(Path(folder), f"{trial}/{name}", *field)
        shares[name] = found / TRIALS
        print(f"{name:40}{shares[name]:5.0%}", flush=True)
    return any(share > 0.08 for name, share in shares.items() if name.startswith("Same"))


if __name__ == "__main__":
    sys.exit(main())
