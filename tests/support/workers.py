"""Speaks to a load generator's process, as the rig does."""

import json
import time


def tell(worker, **message):
    print(json.dumps(message), file=worker.stdin, flush=True)


def results(worker):
    events = [json.loads(line) for line in worker.stdout]
    assert worker.wait(30) == 0
    return sorted(events, key=lambda event: event["at"])


def play(worker, lead=0.0, **order):
    tell(worker, zero=time.monotonic() + lead, **order)
    return results(worker)
