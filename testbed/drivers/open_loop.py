"""Runs workloads under Locust, open loop. Importing this patches the process for gevent."""

import locust  # isort: skip  # It must patch `ssl` and `socket` before anything else imports them.

import gc
import heapq
import os
import traceback
from collections.abc import Iterator
from pathlib import Path
from time import monotonic, process_time
from typing import Any

import gevent
from gevent.event import Event
from locust.env import Environment
from locust.exception import StopUser

from testbed.drivers.network import Network
from testbed.drivers.pipes import Orders, Reports
from testbed.drivers.sender import Sender
from testbed.errors import ExitCode
from testbed.wire.channel import Answered, Question
from testbed.wire.load import Begin, Busy, HandedOver, HandOver, Prepare, Ready
from testbed.workload.attachments import read_files
from testbed.workload.workload import ScheduledRequest, Share, Workload

_MOST_STARTED_AT_ONCE = 32  # When behind, so that replies are still read while it catches up.
# Another worker must first read the workloads, so it is asked for well before the schedule slips.
_BUSY_SHARE, _BUSY_OVER = 0.6, 0.5
_HANDOVER_NOTICE = 0.25
_SCHEDULER_COUNTS = Path("/proc/self/schedstat")


class ScheduledUser(locust.User):
    """Starts each request at its time in a greenlet of its own, where a stock user waits for replies."""

    def __init__(self, environment: Environment) -> None:
        super().__init__(environment)
        self.finished = Event()
        self._begun = Event()
        self._running = 0
        self._given_away: list[Share] = []

    def begin(self, senders: list[Sender], zero: float, share: Share, reports: Reports) -> None:
        self._senders, self._zero, self._share, self._reports = senders, zero, share, reports
        self._begun.set()

    def hand_over(self) -> Share:
        """Gives up every other one of its coming requests. Deciding that here means none is sent twice."""
        stride = self._share.stride * 2 ** len(self._given_away)
        since = max(monotonic() - self._zero + _HANDOVER_NOTICE, self._share.since)
        self._given_away.append(Share(self._share.offset + stride, 2 * stride, since))
        return self._given_away[-1]

    def _schedule_of(self, position: int) -> Iterator[tuple[float, int, int, ScheduledRequest]]:
        for number, request in self._senders[position].workload.numbered(self._share, position):
            yield request.at, position, number, request

    @locust.task
    def play_schedule(self) -> None:
        self._begun.wait()
        self._running += 1  # The schedule itself, so that a lull is not taken for the end.
        schedule = heapq.merge(*map(self._schedule_of, range(len(self._senders))))
        for started, (at, position, number, request) in enumerate(schedule):
            due = self._zero + at
            if started % _MOST_STARTED_AT_ONCE == 0:
                gevent.sleep(0)
            while (wait := due - monotonic()) > 0:
                gevent.sleep(min(wait, 0.5))  # The kernel lets a long sleep overrun by a thousandth.
            if not (self._given_away and any(share.holds(number, at) for share in self._given_away)):
                self._running += 1
                gevent.spawn_raw(self._play, self._senders[position], request, due)
        self._one_ended()
        raise StopUser

    def _play(self, sender: Sender, request: ScheduledRequest, due: float) -> None:
        try:
            # Not through Locust's events: its statistics are never read, and cost a tenth of the rate.
            self._reports.write(sender.play(request, due))
        except Exception as error:
            _crash(error)
        self._one_ended()

    def _one_ended(self) -> None:
        self._running -= 1
        if not self._running:
            self.finished.set()


def _crash(exception: BaseException, **_: object) -> None:
    """Locust would log a bug of ours and carry on, with requests missing from the record."""
    traceback.print_exception(exception)
    os._exit(ExitCode.BROKEN)


def _time_at_work() -> float:
    """Running or waiting for a core: on a crowded host a saturated process gets far less than a whole one."""
    waited = int(_SCHEDULER_COUNTS.read_text().split()[1]) if _SCHEDULER_COUNTS.exists() else 0
    return process_time() + waited / 1e9


def _say_when_busy(reports: Reports) -> None:
    while True:
        used, began = _time_at_work(), monotonic()
        gevent.sleep(_BUSY_OVER)
        if _time_at_work() - used > _BUSY_SHARE * (monotonic() - began):
            reports.write(Busy(type="busy"))


def _hand_over_when_asked(user: ScheduledUser, orders: Orders, reports: Reports) -> None:
    while question := orders.read(Question[HandOver]):
        reports.write(Answered(ask=question["ask"], answer=HandedOver(share=user.hand_over())))


def _play_schedules(senders: list[Sender], orders: Orders, reports: Reports) -> None:
    environment = Environment(user_classes=[ScheduledUser])
    events: Any = environment.events
    events.user_error.add_listener(_crash)
    runner = environment.create_local_runner()
    (user,) = runner.spawn_users({ScheduledUser.__name__: 1})
    gevent.setswitchinterval(0.001)  # Busy greenlets give way to timers this often.
    gc.collect()
    gc.freeze()  # Or each full collection would walk the dataset, and stall sending.
    reports.write(Ready(type="ready"))

    order = orders.read(Begin)
    for sender in senders:
        sender.use(order["saved"].get(sender.workload.site, {}))
    user.begin(senders, order["zero"], Share(*order["share"]), reports)
    gevent.spawn(_hand_over_when_asked, user, orders, reports)
    gevent.spawn(_say_when_busy, reports)
    user.finished.wait()


def _senders(order: Prepare, namespaces: list[int]) -> list[Sender]:
    workloads = [Workload.model_validate_json(workload) for workload in order["workloads"]]
    networks = {name: Network(site, namespaces) for name, site in order["sites"].items()}
    contents = read_files(path for workload in workloads for path in workload.files)
    return [Sender(workload, networks[workload.site], contents) for workload in workloads]


def work(orders: Orders, reports: Reports, namespaces: list[int]) -> None:
    _play_schedules(_senders(orders.read(Prepare), namespaces), orders, reports)
