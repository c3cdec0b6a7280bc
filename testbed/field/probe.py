"""One stretch of a recording: pings at a steady pace, and trains as often as the budget allows.

All that is sent, and all that is asked for, is paid for first, whether or not it arrives.
"""

import secrets
from collections.abc import Callable
from datetime import UTC, datetime
from typing import NamedTuple, Protocol

from testbed.field.journal import Entry, Silence, Way
from testbed.field.packets import (
    IPV4_HEADERS,
    IPV6_HEADERS,
    NO_TICKET,
    SMALL_REPLY,
    SMALL_REQUEST,
    Reply,
    Request,
    pack,
    read_reply,
    seconds_between,
)
from testbed.field.sockets import Address
from testbed.field.trains import SHORTEST_OUTAGE, Train, next_train

SILENT_PINGS = 4.1  # Fewer in a row may be lost by chance.
_FEWEST_TRAINS, _WANTED_TRAINS, _FAIR_TRAIN = 8, 200, 24_000
_LOG_EVERY = 5.0
_PATIENCE = 20.0  # For an endpoint that has never answered.
_STALL = 1.0  # Of this host: it slept, or its disk hung. What the link did meanwhile is unknown.
_MOST_WAITING = 1000
_OVERTAKING = 1.0  # A ping is lost once one that left this much later is back.
_TOO_SHORT = 0.1
_FOR_RESTARTS = 2**14  # Bytes. Each forfeits what was reserved, and may look a name up.
_LONGEST_REST = 1.0  # Until then, the link is left alone for twice as long as a train held it.


class Line(Protocol):
    def now(self) -> float: ...
    def send(self, packet: bytes, address: Address) -> None: ...
    def receive(self, until: float) -> tuple[bytes, Address, float] | None: ...


class Terms(NamedTuple):
    address: tuple[str, int]
    key: bytes
    budget: int
    seconds: float
    measured: frozenset[Way]  # The directions whose capacity the log already has.


def headers_to(host: str) -> int:
    return IPV6_HEADERS if ":" in host else IPV4_HEADERS


def ping_cost(host: str) -> int:
    return SMALL_REQUEST + SMALL_REPLY + 2 * headers_to(host)


class Probe:
    """`entry` is the log's next line, and holds what was spent before this stretch."""

    def __init__(self, line: Line, terms: Terms, entry: Entry, log: Callable[[Entry], None]) -> None:
        self._line, self._terms, self._entry, self._log = line, terms, entry, log
        self._spent = entry.spent
        self._ping_cost = ping_cost(terms.address[0])
        self._origin = line.now()
        self._number = secrets.randbelow(2**31)
        self._last_reply: tuple[Reply, float] | None = None  # The first to its request, and when it came.
        self._waiting: dict[int, float] = {}  # When each unanswered ping left.
        self._train: Train | None = None
        self._last: dict[Way, Train] = {}
        self._way: Way = "up" if entry.stretch % 2 else "down"
        self._measured = set(terms.measured)
        self._next_train = self._rtt = 0.0
        self._busy: list[tuple[float, float]] = []  # When the latest trains held the link.

    def run(self) -> bool:
        """Until the time or budget is used up, or the endpoint proves absent. False if this host stalls."""
        entry, due = self._entry, 0.0
        try:
            self._reserve(0)
            self._origin = self._line.now()
            while due < self._terms.seconds and (entry.has_answered or due < _PATIENCE):
                if not self._pay(self._ping_cost):
                    break
                self._ping()
                self._launch_train()
                due += entry.every
                if not self._listen(due):
                    return False
                entry.t = due
            return True
        finally:
            self._write(self._spent)

    def _listen(self, until: float) -> bool:
        while True:
            received = self._line.receive(self._origin + until)
            if (now := self._now()) > until + _STALL:
                return False
            if received is not None:
                self._hear(received[0], received[2] - self._origin)
            elif now >= until:
                return True

    def _now(self) -> float:
        return self._line.now() - self._origin

    def _pay(self, cost: int) -> bool:
        if self._spent + cost > self._terms.budget:
            return False
        if self._spent + cost > self._entry.spent:
            self._reserve(cost)
        self._spent += cost
        return True

    def _reserve(self, cost: int) -> None:
        """The log says what may be spent before it is, so a power cut makes no budget anew."""
        ahead = max(0, int(_LOG_EVERY / self._entry.every) - 1) * self._ping_cost
        self._write(min(self._spent + cost + ahead, self._terms.budget))

    def _write(self, spent: int) -> None:
        entry = self._entry
        entry.spent, entry.date = spent, datetime.now(UTC).isoformat(timespec="seconds")
        self._log(entry)
        entry.round_trips, entry.capacities, entry.silences = [], [], []

    def _send(self, replies: int = 1, reply_size: int = 0, size: int = 0) -> None:
        self._number += 1
        ticket = self._last_reply[0].ticket if self._last_reply else NO_TICKET
        request = Request(self._number, replies, reply_size, ticket)
        self._line.send(pack(self._terms.key, request, size), self._terms.address)

    def _ping(self) -> None:
        self._waiting[self._number + 1] = self._now()
        self._send()
        if len(self._waiting) > _MOST_WAITING:
            del self._waiting[next(iter(self._waiting))]

    def _launch_train(self) -> None:
        now, heard, every = self._now(), self._entry.heard, self._entry.every
        if self._train or now < self._next_train or heard is None or now - heard > 1.5 * every:
            return
        train = self._plan_train()
        if train.cost > self._spare() or not self._pay(train.cost):
            return
        train.first, train.sent = self._number + 1, self._now()
        if train.way == "down":
            self._send(train.packets, train.size)
        else:
            for _ in range(train.packets):
                self._send(size=train.size)
        self._train = train

    def _plan_train(self) -> Train:
        headers = headers_to(self._terms.address[0])
        # On a small budget, many short trains follow a link better than a few long ones.
        most = min(self._spare() / _FEWEST_TRAINS, max(self._terms.budget / _WANTED_TRAINS, _FAIR_TRAIN))
        return next_train(self._way, self._last.get(self._way), headers, most)

    def _spare(self) -> float:
        """What the pings to come leave for trains."""
        pings = (self._terms.seconds - self._now()) / self._entry.every + 1
        return self._terms.budget - self._spent - pings * self._ping_cost - _FOR_RESTARTS

    def _hear(self, packet: bytes, arrived: float) -> None:
        if (reply := read_reply(self._terms.key, packet)) is None:
            return
        sent, train = self._waiting.pop(reply.number, None), self._train
        self._note_life(reply, sent, round(arrived, 3))
        if train is not None and 0 <= reply.number - train.first < train.requests:
            train.add(reply, arrived)
        if sent is None:
            return
        if train is not None and reply.number > train.first:  # Queues keep their order, so the train is over.
            self._finish(train)
        for number in [number for number, left in self._waiting.items() if left < sent - _OVERTAKING]:
            self._note_ping(self._waiting.pop(number), None)
        self._note_ping(sent, round(arrived - sent, 4))

    def _note_life(self, reply: Reply, sent: float | None, arrived: float) -> None:
        entry, (last, first_heard) = self._entry, self._last_reply or (reply, 0.0)
        longest, began = SILENT_PINGS * entry.every, entry.heard or 0.0
        # A downward train may still be coming in while nothing gets out, which the endpoint's clock shows.
        was_cut_upward = seconds_between(last.clock, reply.clock) > longest
        if was_cut_upward or arrived - began > longest:
            began = first_heard if was_cut_upward else began
            entry.silences.append(Silence(began, arrived, round(sent or began, 3), reply.life != last.life))
        entry.heard, entry.has_answered = max(arrived, entry.heard or 0), True
        if self._last_reply is None or reply.number != last.number:
            self._last_reply = reply, arrived

    def _finish(self, train: Train) -> None:
        self._train = None
        self._busy = [*self._busy[-8:], (train.sent, train.sent + 1.2 * train.seconds)]
        wait = train.seconds + min(2 * train.seconds, _LONGEST_REST)
        if found := train.capacities(self._rtt):
            self._last[train.way] = train
        # So short a train may have crossed in one burst. It only says how long the next should be.
        if not found or train.seconds > _TOO_SHORT or self._plan_train().cost < 2 * train.cost:
            self._entry.capacities += found
            self._measured.update(capacity.way for capacity in found)
            self._way = "up" if train.way == "down" else "down"
        # The first of each direction waits for nothing, so that a recording that is cut short has both.
        if self._way in self._measured or not found:
            share = train.cost / max(self._spare() + train.cost, train.cost)
            wait = max(wait, share * (self._terms.seconds - train.sent))
        self._next_train = train.sent + wait

    def _note_ping(self, sent: float, took: float | None) -> None:
        """One that queued behind our own train says nothing of the link."""
        if not any(start < sent < end for start, end in self._busy):
            self._entry.round_trips.append((round(sent, 3), took))
            self._rtt = min(took or self._rtt, SHORTEST_OUTAGE)
