"""A Child, and the Channel at its other end."""

import io
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from testbed.errors import RigError
from testbed.rig.child import Child, start_module
from testbed.rig.control import Control, Interrupted

HELPER = """
import json, signal, sys
from testbed.wire.channel import Channel

def obey(order):
    if order == "die":
        sys.exit("last words")
    if order == "babble":
        print("not JSON", flush=True)
    return 12 // order

channel = Channel()
manner = channel.setup()
channel.ready()
if manner == "deaf":
    signal.pause()
if manner == "backwards":
    questions = [json.loads(input()) for _ in range(2)]
    for question in reversed(questions):
        print(json.dumps({"ask": question["ask"], "answer": 12 // question["order"]}), flush=True)
while True:
    channel.answer(obey)
"""


@pytest.fixture
def control():
    return Control(io.BytesIO())


@pytest.fixture
def start(control, tmp_path, monkeypatch):
    (tmp_path / "helper.py").write_text(HELPER)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)

    def start(manner="plain"):
        child = Child(control, "helper", start_module("helper"))
        child.send(manner)
        assert child.receive() == "ready"
        return closing(child)

    return start


def test_a_failed_order_shifts_no_later_answer(start):
    with start() as child:
        with pytest.raises(RigError, match="the helper failed: ZeroDivisionError"):
            child.ask(0)
        assert [child.ask(3), child.ask(4)] == [4, 3]


def test_a_late_answer_is_not_taken_for_the_next(start):
    with start("backwards") as child:
        with pytest.raises(RigError, match="did not answer within 0 s"):
            child.ask(1, seconds=0)
        assert [child.ask(3), child.ask(4)] == [4, 3]


def test_each_thread_gets_its_own_answer(start):
    with start("backwards") as child, ThreadPoolExecutor(2) as pool:
        assert list(pool.map(child.ask, [3, 4])) == [4, 3]


@pytest.mark.parametrize(
    ("order", "said"), [("die", r"stopped \(exit 1\): last words"), ("babble", "not JSON")]
)
def test_a_crash_stops_the_rig_and_says_why(start, control, order, said):
    with start() as child, pytest.raises(RigError):
        child.ask(order)
    with pytest.raises(RigError, match=said):
        control.sleep(0)


def test_an_order_that_is_not_read_has_a_deadline(start):
    with start("deaf") as child, pytest.raises(RigError, match="did not read its order"):
        child.ask("x" * 2**21, seconds=0)


def test_a_stop_ends_a_wait(start, control):
    with start() as child, pytest.raises(Interrupted):
        control.stop(Interrupted())
        child.receive()


@pytest.mark.parametrize("manner", ["plain", "deaf"])
def test_closing_is_no_failure_and_leaves_nothing(start, control, manner):
    descriptors, threads = set(os.listdir("/proc/self/fd")), set(threading.enumerate())
    with start(manner) as child:
        assert not child.wait(0)
    assert child.wait(0)
    assert len(os.listdir("/proc/self/fd")) <= len(descriptors)
    assert set(threading.enumerate()) <= threads
    with pytest.raises(RigError, match="the helper stopped"):
        child.ask(3)
    assert not control.stopped
