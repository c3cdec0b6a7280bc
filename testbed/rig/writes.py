"""`verify`: notes which writes were acknowledged, and asks the system which have arrived."""

import http.client
import json
import socket
import ssl
from collections import Counter
from collections.abc import Iterator
from functools import partial
from urllib.parse import urlsplit

import jsonpath

from testbed.faults.occurrence import Fault
from testbed.plan import Layout
from testbed.rig.control import Control
from testbed.rig.network.network import Network
from testbed.spec.load import Load
from testbed.spec.verify import Verify

_LARGEST_REPLY = 256 * 2**20
_DEADLINE = 10


def _flattened(value: object) -> Iterator[str]:
    if isinstance(value, list):
        for item in value:
            yield from _flattened(item)
    else:
        yield str(value)


class Ledger:
    """The writes of the loads that share one `verify`."""

    def __init__(
        self, control: Control, layout: Layout, network: Network, verify: Verify, ca: str | None
    ) -> None:
        self._control, self.verify, self._ca = control, verify, ca
        self.acknowledged: dict[str, tuple[float, float]] = {}
        self._counts: Counter[str] = Counter()
        self._first_seen: dict[str, float] = {}
        self._problem: str | None = "it was never asked"
        url = self._url = urlsplit(verify.url)
        site = layout.sites_named(verify.site)[0] if verify.site else ""
        target = network.resolver.find(str(url.hostname), site)
        assert target is not None
        self._address = (target.address, url.port or (443 if url.scheme == "https" else 80))
        self._host = network.fabric.add_host(site or target.site)

    def _fetch(self) -> object:
        connection = http.client.HTTPConnection(self._url.netloc)
        try:
            with self._host.namespace.entered():
                connection.sock = socket.create_connection(self._address, _DEADLINE)
            if self._url.scheme == "https":
                tls = ssl.create_default_context(cafile=self._ca)
                connection.sock = tls.wrap_socket(connection.sock, server_hostname=self._url.hostname)
            connection.request(
                "GET", self._url._replace(scheme="", netloc="").geturl() or "/", None, self.verify.headers
            )
            reply = connection.getresponse()
            if reply.status >= 300:
                raise ValueError(f"status {reply.status}")
            return json.loads(reply.read(_LARGEST_REPLY))
        finally:
            connection.close()

    def poll(self) -> None:
        try:
            document = self._fetch()
            if not isinstance(document, dict | list):
                raise ValueError("the reply is no JSON object or list")
            self._counts = Counter(_flattened(jsonpath.findall(self.verify.ids, document)))
        except (OSError, ValueError, RecursionError, http.client.HTTPException) as error:
            self._problem = str(error) or type(error).__name__
            return
        self._problem = None
        self._first_seen |= dict.fromkeys(self._counts.keys() - self._first_seen.keys(), self._control.now())
        if not self._counts and any(key in json.dumps(document) for key in list(self.acknowledged)[:5]):
            self._problem = f"the reply holds ids, but {self.verify.ids} finds none of them"

    @property
    def is_settled(self) -> bool:
        return self._problem is None and self._counts.keys() >= self.acknowledged.keys()

    def record(self) -> None:
        control = self._control
        control.emit(
            {
                "type": "writes",
                "t": control.now(),
                "url": self.verify.url,
                "within": self.verify.within,
                "acknowledged": self.acknowledged,
                "arrived": {key: (self._first_seen[key], count) for key, count in self._counts.items()},
                "problem": self._problem,
            }
        )


class Writes:
    """Asking starts when the last fault ends, so that `sync_time` does not include the rest of the load."""

    def __init__(self, control: Control, layout: Layout, network: Network, loads: list[Load]) -> None:
        self._control = control
        ledgers: dict[str, Ledger] = {}
        self._by_load: dict[str, Ledger] = {}
        for load in loads:
            if load.verify is not None:
                key = load.verify.model_dump_json()
                ledgers[key] = ledgers.get(key) or Ledger(control, layout, network, load.verify, load.ca)
                self._by_load[load.name] = ledgers[key]
        self._load_ended: float | None = None
        self._ledgers = list(ledgers.values())

    def follow(self, zero: float, faults: list[Fault]) -> None:
        ends = [fault.end for fault in faults]
        begin = None if None in ends or not ends else zero + max(end or 0 for end in ends)
        self._threads = [self._control.spawn(partial(self._follow, each, begin)) for each in self._ledgers]
        if self._ledgers:
            self._control.overhear = self._note_request

    def _note_request(self, line: bytes) -> None:
        if b'"request"' in line[:24]:
            request = json.loads(line)
            ledger = self._by_load.get(request["load"])
            if ledger and request["at"] >= 0 and request["end"] == "reply" and 200 <= request["status"] < 300:
                ledger.acknowledged[request["id"]] = (request["at"], request["latency"])

    def _follow(self, ledger: Ledger, begin: float | None) -> None:
        control, verify = self._control, ledger.verify
        while self._load_ended is None and (begin is None or control.now() < begin):
            control.sleep(0.02)
        settled_before = False  # One more look gives a late duplicate its chance.
        while True:
            ended, asked = self._load_ended, control.now()
            ledger.poll()
            if ended is not None:
                if (ledger.is_settled and settled_before) or control.now() >= ended + verify.within:
                    break
                settled_before = ledger.is_settled
            control.sleep_until(min(asked + verify.every, (ended or asked) + verify.within))
        ledger.record()

    def finish(self) -> None:
        if not self._threads:
            return
        control = self._control
        control.phase("verify")
        self._load_ended = control.now()
        longest = max(ledger.verify.within for ledger in self._by_load.values())
        control.wait_for(lambda: not any(t.is_alive() for t in self._threads), longest + 4 * _DEADLINE)
