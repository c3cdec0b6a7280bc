"""`verify`: asks the system which writes have arrived."""

import http.client
import json
import socket
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from urllib.parse import urlsplit

from testbed.faults.occurrence import Fault
from testbed.grading.replies import values_at
from testbed.history.write_ids import id_pattern
from testbed.plan import Layout
from testbed.rig.control import Control
from testbed.rig.network.network import Network
from testbed.spec.load import Load
from testbed.spec.urls import port_of, transport_of, uses_tls
from testbed.workload.certificates import tls_context

_LARGEST_REPLY = 256 * 2**20
_DEADLINE, _FIRST_DEADLINE = 10, 3
_FAILURES = (OSError, ValueError, RecursionError, http.client.HTTPException)


def _flattened(value: object) -> Iterator[str]:
    if isinstance(value, list):
        for item in value:
            yield from _flattened(item)
    else:
        yield str(value)


class Ledger:
    """The writes of the loads that share one `verify`."""

    def __init__(
        self, control: Control, layout: Layout, network: Network, loads: list[Load], authority: str | None
    ) -> None:
        verify = loads[0].verify
        assert verify is not None
        self._control, self.verify, self._ca = control, verify, loads[0].ca
        self._authority = authority
        self._loads, self._id = [load.name for load in loads], id_pattern(layout, loads)
        self._before: Counter[str] = Counter()
        self._others_before = 0
        self._counts: Counter[str] = Counter()
        self._first_seen: dict[str, float] = {}
        self._problem: str | None = "it was never asked"
        url = self._url = urlsplit(verify.url)
        site = layout.sites_named(verify.site)[0] if verify.site else ""
        target = network.resolver.find(str(url.hostname), site)
        assert target is not None
        self._address = (target.address, port_of(verify.url))
        is_mqtt = transport_of(verify.url) == "mqtt"
        # On the broker's own host, a subscriber hears at once that it has died, even in a power cut.
        self._host = target if is_mqtt and not site else network.fabric.add_host(site or target.site)
        self._subscription = None
        if is_mqtt:
            from testbed.rig.subscription import Subscription  # It needs an extra.

            self._subscription = Subscription(control, verify, partial(self._connect, _DEADLINE), _DEADLINE)

    def _connect(self, deadline: float) -> socket.socket:
        with self._host.namespace.entered():
            connection = socket.create_connection(self._address, deadline)
        if not uses_tls(self.verify.url):
            return connection
        trust = tls_context(self._ca, self._authority)
        return trust.wrap_socket(connection, server_hostname=self._url.hostname)

    def _fetch(self, deadline: float) -> object:
        connection = http.client.HTTPConnection(self._url.netloc)
        try:
            connection.sock = self._connect(deadline)
            connection.request(
                "GET", self._url._replace(scheme="", netloc="").geturl() or "/", None, self.verify.headers
            )
            reply = connection.getresponse()
            if reply.status >= 300:
                raise ValueError(f"status {reply.status}")
            return json.loads(reply.read(_LARGEST_REPLY))
        finally:
            connection.close()

    def look_first(self) -> None:
        """Ids are the same in every run, so those that an earlier one left would pass for this one's."""
        with suppress(*_FAILURES):
            self._before, self._others_before, _ = self._look(_FIRST_DEADLINE)

    def _look(self, deadline: float) -> tuple[Counter[str], int, object]:
        """How often each id is listed, the number of entries that hold none, and the whole reply."""
        document = self._subscription.payloads(deadline) if self._subscription else self._fetch(deadline)
        if not isinstance(document, dict | list):
            raise ValueError("the reply is no JSON object or list")
        listings, ids = document if self._subscription else [document], self.verify.ids
        entries = _flattened([values_at(ids, one) if ids else one for one in listings])
        found = [set(self._id.findall(entry)) for entry in entries]
        return Counter(key for keys in found for key in keys), found.count(set()), document

    def poll(self) -> None:
        try:
            self._counts, others, document = self._look(_DEADLINE)
        except _FAILURES as error:
            self._problem = str(error) or type(error).__name__
            return
        self._problem, now = None, self._control.now()
        for key in self._counts - self._before:
            self._first_seen.setdefault(key, now)
        if not self._counts and self._id.search(json.dumps(document)):
            self._problem = f"the reply holds ids, but {self.verify.ids} finds none of them"
        elif not self._counts and others > self._others_before:
            self._problem = (
                f"{self.verify.ids or 'it'} finds {others} entries, but no `{{{{ id }}}}` in any of them"
            )

    def record(self) -> None:
        now = self._control.now()
        if self._subscription and not self._subscription.close(0 if self._problem else _DEADLINE):
            self._problem = self._problem or "the broker could not be heard at the end"
        self._control.emit(
            {
                "type": "writes",
                "t": now,
                "url": self.verify.url,
                "within": self.verify.within,
                "loads": self._loads,
                "before": self._before,
                "arrived": {key: (self._first_seen.get(key, now), n) for key, n in self._counts.items()},
                "problem": self._problem,
            }
        )


class Writes:
    """Asking starts when the last fault ends, so that `sync_time` does not include the rest of the load."""

    def __init__(
        self, control: Control, layout: Layout, network: Network, loads: list[Load], authority: str | None
    ) -> None:
        self._control = control
        sharing: dict[str, list[Load]] = defaultdict(list)
        for load in loads:
            if load.verify is not None:
                sharing[load.verify.model_dump_json()].append(load)
        self._ledgers = [Ledger(control, layout, network, some, authority) for some in sharing.values()]
        self._load_ended: float | None = None
        for ledger in self._ledgers:
            ledger.look_first()

    def follow(self, zero: float, faults: list[Fault]) -> None:
        ends = [fault.end for fault in faults]
        begin = None if None in ends or not ends else zero + max(end or 0 for end in ends)
        self._threads = [self._control.spawn(partial(self._follow, each, begin)) for each in self._ledgers]

    def _follow(self, ledger: Ledger, begin: float | None) -> None:
        """To the end of `within` even once all are there, since a duplicate or a loss may yet come."""
        control, verify = self._control, ledger.verify
        while self._load_ended is None and (begin is None or control.now() < begin):
            control.sleep(0.02)
        while True:
            ended, asked = self._load_ended, control.now()
            ledger.poll()
            if ended is not None and control.now() >= ended + verify.within:
                break
            control.sleep_until(min(asked + verify.every, (ended or asked) + verify.within))
        ledger.record()

    def finish(self) -> None:
        if not self._threads:
            return
        control = self._control
        control.phase("verify")
        self._load_ended = control.now()
        longest = max(ledger.verify.within for ledger in self._ledgers)
        control.wait_for(lambda: not any(t.is_alive() for t in self._threads), longest + 4 * _DEADLINE)
