"""Records the calls that each service makes, from packets, so that nothing is in their way."""

import selectors
import socket
import time
from collections import defaultdict
from contextlib import ExitStack
from typing import NamedTuple

from testbed.history.calls import HandshakesEvent
from testbed.rig.control import Control
from testbed.rig.network.conversations import Conversations, SeenCall
from testbed.rig.network.deciphered import Deciphered
from testbed.rig.network.fabric import Host
from testbed.rig.network.tap import Tap

_READING = 0.02  # The kernel stamps each packet, so reading them in batches loses nothing.
_REPORTING = 0.5
_ASKING_SHARE = 0.05  # Of the time, at the most, goes on asking whether callers are still waiting.
_MOST_CALLS = 1_000_000
_MOST_ROUTES = 64  # Of one service.


class _Watched(NamedTuple):
    name: str
    tap: Tap
    conversations: Conversations


class CallWatch(ExitStack):
    def __init__(
        self, control: Control, hosts: dict[str, Host], ports: dict[str, list[int]], deciphered: Deciphered
    ) -> None:
        super().__init__()
        self._control, self._deciphered = control, deciphered
        self._names = {socket.inet_aton(host.address): name for name, host in hosts.items()}
        self._routes: dict[str, set[str]] = defaultdict(set)
        self._recorded, self._next_asking = 0, 0.0
        self._selector = self.enter_context(selectors.DefaultSelector())
        self._watched = [
            _Watched(
                name,
                self.enter_context(Tap(hosts[name].namespace, ports.get(name, []))),
                Conversations(address, deciphered.knows),
            )
            for address, name in self._names.items()
        ]
        for watched in self._watched:
            self._selector.register(watched.tap, selectors.EVENT_READ, watched)
        self.callback(control.spawn(self._watch).join, 5)

    def _watch(self) -> None:
        control, reported, limit = self._control, 0.0, None
        while not (control.stopped or limit):
            time.sleep(_READING)
            self._take_in()
            self._ask_who_waits()
            if control.now() - reported > _REPORTING:
                if limit := self._limit_reached():
                    control.emit({"type": "unwatched", "t": reported, "detail": limit})
                reported = control.now()
                self._report()
        self._take_in()
        for watched in self._watched:
            watched.tap.close()
            watched.conversations.finish(control.now())
        self._report()

    def _limit_reached(self) -> str | None:
        if self._recorded > _MOST_CALLS:
            return f"only the first {_MOST_CALLS:,} calls are recorded"
        overflowed = [watched.name for watched in self._watched if watched.tap.has_overflowed()]
        return f"{overflowed[0]}'s packets came too fast for its calls to be followed" if overflowed else None

    def _take_in(self) -> None:
        self._deciphered.take_in()
        offset = _clock_offset(self._control)
        for key, _ in self._selector.select(0):
            for segment in key.data.tap.segments(offset):
                key.data.conversations.see(segment)

    def _ask_who_waits(self) -> None:
        now, began = self._control.now, time.thread_time()
        if now() < self._next_asking:
            return
        for watched in self._watched:
            for connection, call in watched.conversations.waiting():
                asked = now()
                state = watched.tap.state_of(call.ends)
                if state is not None and state.is_open:
                    call.waits(asked, state.is_sending)
                elif state is not None:
                    connection.given_up = now()
        self._next_asking = now() + (time.thread_time() - began) / _ASKING_SHARE

    def _report(self) -> None:
        for name, _, conversations in self._watched:
            by_port: dict[tuple[bytes, int], list[SeenCall]] = defaultdict(list)
            for call in self._deciphered.completed(conversations.finished):
                by_port[call.ends[1], call.ends[3]].append(call)
            conversations.finished.clear()
            for (target, port), calls in by_port.items():
                if target in self._names:
                    self._emit(name, self._names[target], port, calls)
                    self._emit_handshakes(name, self._names[target], calls)

    def _emit_handshakes(self, caller: str, service: str, seen: list[SeenCall]) -> None:
        dropped = sum(call.is_distrusted for call in seen)
        used = sum(bool(call.connects and call.hello and call.route) for call in seen)
        if dropped or used:
            t = self._control.now()
            self._control.emit(
                HandshakesEvent(
                    type="handshakes", t=t, caller=caller, service=service, dropped=dropped, used=used
                )
            )

    def _emit(self, caller: str, service: str, port: int, seen: list[SeenCall]) -> None:
        known, places, calls = self._routes[service], dict[str, int](), []
        for call in seen:
            place = None
            if call.route is not None:
                if len(known) < _MOST_ROUTES:
                    known.add(call.route)
                route = call.route if call.route in known else f"{call.route.partition(' ')[0]} *"
                place = places.setdefault(route, len(places))
            calls.append(call.record(place))
        self._recorded += len(calls)
        self._control.emit(
            {
                "type": "calls",
                "t": self._control.now(),
                "caller": caller,
                "service": service,
                "port": port,
                "routes": list(places),
                "calls": calls,
            }
        )


def _clock_offset(control: Control) -> float:
    """From the wall clock to the trial's. A thread put aside between two readings gets one too low."""
    return max(control.now() - time.time() for _ in range(3))
