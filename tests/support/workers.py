"""Speaks to a forked load generator, as the rig does."""

import io
import json
import time

from testbed.rig.control import Control
from testbed.wire.load import Begin, Prepare, Role, Site
from testbed.workload.workload import Share


def prepared(workers, workloads, resolver=None, role=Role.OPEN_LOOP, duration=1):
    """A worker that is ready to send. Without a resolver, `app` is loopback."""
    worker = workers.fork(Control(io.BytesIO()), role)
    site = Site(namespace=None, hosts={} if resolver else {"app": "127.0.0.1"}, resolver=resolver)
    dumped = [workload.model_dump_json() for workload in workloads]
    tell(worker, Prepare(workloads=dumped, sites={"device": site}, trial="t", warmup=0, duration=duration))
    assert json.loads(worker.stdout.readline()) == {"type": "ready"}
    return worker


def end(worker):
    worker.kill()
    worker.wait()
    for file in (worker.stdin, worker.stdout, worker.stderr):
        file.close()


def tell(worker, message):
    worker.stdin.write(json.dumps(message).encode() + b"\n")
    worker.stdin.flush()


def begin(worker, lead=0.0, **order):
    """With a negative `lead`, that much of the schedule is due at once."""
    tell(worker, Begin(zero=time.monotonic() + lead, saved={}, share=Share()) | order)


def results(worker):
    events = [message for message in map(json.loads, worker.stdout) if message["type"] == "request"]
    assert worker.wait() == 0
    return sorted(events, key=lambda event: event["at"])


def picked(events, expected):
    """Of the event of each input, the keys that are expected of it."""
    found = {event["fields"]["input"]: event for event in events}
    return {act: {key: found[act].get(key) for key in keys} for act, keys in expected.items()}


def play(worker, lead=0.0, **order):
    begin(worker, lead, **order)
    return results(worker)
