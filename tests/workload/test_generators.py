"""Many trials on one fork server, however each of them ends."""

import io
import json
import os
import signal
import socket
import threading
from contextlib import contextmanager

import psutil
import pytest

from testbed.errors import RigError
from testbed.rig.child import Child
from testbed.rig.control import Control, Interrupted
from testbed.rig.load.generators import Generators
from testbed.rig.load.workers import Origin
from testbed.spec.load import Load
from testbed.wire.load import MOST_DESCRIPTORS, Role
from testbed.workload.workload import Workload
from tests.support.workers import end

LOCUSTFILE = """
from locust import HttpUser, task

class Reader(HttpUser):
    @task
    def read(self):
        self.client.get("/")
"""


@pytest.fixture
def listener():
    """It refuses connections until it is told to listen, and never answers."""
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        yield listener


@pytest.fixture
def url(listener):
    return f"http://app:{listener.getsockname()[1]}/"


@pytest.fixture
def trial(workers):
    @contextmanager
    def trial(workload, duration=0.01):
        control = Control(record := io.BytesIO())
        origins = {"device": Origin(None, {"app": "127.0.0.1"}, None)}
        with Generators(workers, control, [workload], origins, name="t", warmup=0, duration=duration) as made:
            yield made, control, lambda: [json.loads(line) for line in record.getvalue().splitlines()]

    return trial


@pytest.fixture
def locustfile(tmp_path):
    def make(text, **keys):
        (tmp_path / "users.py").write_text(text)
        return Workload(load=Load.from_typed({"locustfile": "users.py"} | keys, tmp_path), label="load")

    return make


def test_trials_leave_nothing_however_they_end(workers, trial, workload, url):
    load = workload(url=url)
    server = psutil.Process(workers._server.pid)

    def whole():
        with trial(load) as (generators, control, events):
            generators.prepare()
            generators.begin(control.now(), {})
            generators.drain()
        assert [event["error"] for event in events()] == ["connection refused"]

    def stopped_while_preparing():
        with pytest.raises(Interrupted), trial(load) as (generators, control, _):
            control.stop(Interrupted())
            generators.prepare()

    def left_with_a_frozen_worker():
        with trial(load) as (generators, control, _):
            generators.prepare()
            generators.begin(control.now() + 3600, {})
            server.children()[0].suspend()
        assert not control.stopped

    def killed():
        with pytest.raises(RigError, match="exit -9"), trial(load) as (generators, control, _):
            generators.prepare()
            generators.begin(control.now() + 3600, {})
            server.children()[0].send_signal(signal.SIGKILL)
            generators.drain()

    def held():
        end(workers.fork(Control(io.BytesIO()), Role.SETUP))
        return psutil.Process().num_fds(), threading.active_count(), server.num_fds(), server.children()

    before = held()
    for ending in (stopped_while_preparing, left_with_a_frozen_worker, killed) * 2:
        ending()
        whole()
    assert Control(io.BytesIO()).wait_for(lambda: all(map(lambda a, b: a <= b, held(), before)), 10), held()


def test_a_request_that_fails_midway_spoils_no_later_one(workers):
    control = Control(io.BytesIO())
    with open(os.devnull) as file:
        many = [file.fileno()] * (MOST_DESCRIPTORS + 5)
        with pytest.raises(OSError, match="Bad file descriptor"):
            workers.fork(control, Role.SETUP, [*many, 2**20 - 1])
        worker = workers.fork(control, Role.SETUP, many)
    try:
        assert control.wait_for(lambda: len(many) < psutil.Process(worker.pid).num_fds(), 10)
        assert psutil.Process(worker.pid).num_fds() < 2 * MOST_DESCRIPTORS
    finally:
        end(worker)


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="one core has room for only one generator")
def test_a_trial_may_end_while_a_worker_is_being_added(trial, workload, url, monkeypatch):
    waiting, receive = threading.Event(), Child.receive

    def never_ready(child):
        receive(child)
        waiting.set()
        receive(child)

    with trial(workload(url=url), duration=60) as (generators, control, events):
        generators.prepare()
        generators.begin(control.now() + 3600, {})
        monkeypatch.setattr(Child, "receive", never_ready)
        adding = control.spawn(lambda: generators._relieve(generators._children[0]))
        assert waiting.wait(30)
    adding.join(30)
    assert (adding.is_alive(), control.stopped, events()) == (False, False, [])


def test_a_locustfiles_last_request_is_given_its_deadline(trial, locustfile, listener, url):
    listener.listen()
    with trial(locustfile(LOCUSTFILE, url=url, deadline="600ms"), 0.5) as (generators, control, events):
        generators.prepare()
        generators.begin(zero := control.now(), {})
        generators.drain()
    assert [event["end"] for event in events()] == ["timeout"]
    assert (generators.scheduled, control.now() >= zero + 0.6) == ({"load": 1}, True)


@pytest.mark.parametrize(("text", "message"), [("", "no Locust user"), (LOCUSTFILE, "no host")], ids=[0, 1])
def test_a_locustfile_needs_a_user_and_a_host(trial, locustfile, text, message):
    with pytest.raises(RigError, match=message), trial(locustfile(text)) as (generators, _, _):
        generators.prepare()
