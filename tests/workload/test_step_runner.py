"""What every protocol gets from the step runner, shown with a driver that sends nothing, on a fake clock."""

from types import SimpleNamespace

import gevent
import pytest

from testbed.drivers import sender, step_runner
from testbed.drivers.driver import Driver, Reply
from testbed.drivers.registry import DRIVERS
from testbed.workload.failures import Failure
from testbed.workload.streams.pieces import Pace

HANG = object()
POLLED = {"url": None, "steps": [{"url": "http://app/", "poll": {"every": "2s", "until": "$.done"}}]}


def reply(status=200, body="{}", **headers):
    return Reply(status, headers, body, False)


def streamed(first, then):
    pace = Pace(first, first, pieces=1, tokens=1)
    return SimpleNamespace(pace=lambda: pace, record=dict, ended=True, then=then)


@pytest.fixture
def play(workload, monkeypatch):
    """Plays one request, whose attempts end as `endings` say. Gives its event, and when each was sent."""

    def play(endings, oversleep=0, **keys):
        clock, sent, endings = SimpleNamespace(now=0), [], iter(endings)

        class Scripted(Driver):
            def prepare(self, step, sought):
                return lambda values: values.id

            def send(self, request, on_stream, watch):
                sent.append(clock.now)
                if isinstance(ending := next(endings), SimpleNamespace):
                    on_stream(ending)
                    ending = ending.then
                if ending is HANG:
                    gevent.get_hub().switch()
                if isinstance(ending, Failure):
                    raise ending
                return ending

        def sleep(seconds):
            clock.now += seconds + oversleep

        monkeypatch.setitem(DRIVERS, "http", Scripted)
        monkeypatch.setattr(gevent, "sleep", sleep)
        for module in (sender, step_runner):
            monkeypatch.setattr(module, "monotonic", lambda: clock.now)
        played = workload(**keys)
        return sender.Sender(played, None, {}).play(next(played.requests()), 0), sent

    return play


def test_errors_timeouts_and_refusals_are_retried(play):
    endings = [Failure("connection reset"), HANG, reply(503, **{"retry-after": "7"}), reply()]
    event, sent = play(endings, retry={"attempts": 9, "backoff": "1s", "timeout": "1ms"}, deadline="30s")
    assert (event["status"], event["attempts"], event["latency"], sent) == (200, 4, 10, [0, 1, 3, 10])


def test_no_retry_begins_after_the_deadline(play):
    event, sent = play([reply(503)] * 9, retry={"attempts": 9, "backoff": "1s"}, deadline="5s")
    assert (event["status"], sent) == (503, [0, 1, 3])


def test_polls_end_at_the_deadline(play):
    event, sent = play([reply()] * 9, deadline="5s", **POLLED)
    assert (event["end"], event["latency"], event["lag"], sent) == ("timeout", 5, 0, [0, 2, 4])


def test_late_polls_count_as_lag(play):
    event, _ = play([reply()], oversleep=2, deadline="3s", **POLLED)
    assert (event["end"], event["lag"]) == ("timeout", 1.995)


def test_only_the_last_attempts_stream_is_timed(play):
    endings = [streamed(0, Failure("cut short")), streamed(1, reply())]
    event, _ = play(endings, retry={"attempts": 2, "backoff": "1s"})
    assert (event["attempts"], event["ttft"]) == (2, 1)


OPEN = {"url": "http://app/jobs", "json": {"id": "job-{{ id }}"}, "save": {"job": "$.job"}}
WAIT = {"url": "http://app/jobs/{{ job }}", "poll": {"until": "$.done"}}
COMMIT = {"url": "http://app/jobs/{{ job }}/commit", "method": "POST"}
LOG_IN = {"url": "http://app/login", "json": {"user": "u"}}


@pytest.mark.parametrize(
    ("steps", "statuses", "is_acknowledged"),
    [
        ([OPEN, WAIT], [202, 404], True),
        ([OPEN, WAIT], [500], False),
        ([OPEN | {"poll": WAIT["poll"]}], [202, 404], True),
        ([LOG_IN, OPEN, WAIT], [200, 500], False),
        ([LOG_IN, OPEN, LOG_IN], [200, 201, 500], True),
        ([OPEN, COMMIT], [201, 500], False),
    ],
)
def test_a_write_is_acknowledged_by_its_own_step_whatever_follows(play, steps, statuses, is_acknowledged):
    verify = {"url": "http://app/all", "ids": "$[*]"}
    event, _ = play(
        [reply(status, '{"job": 7}') for status in statuses], url=None, steps=steps, verify=verify
    )
    assert (event["status"], "acknowledged" in event) == (statuses[-1], is_acknowledged)
