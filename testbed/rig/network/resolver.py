"""Answers for names at 127.0.0.11 in each host, where Compose's resolver would be.

A site knows its own names. For any other, a service waits for the site that knows it, across the links.
A load does not: it stands for users, whose lookups are no part of the system.
"""

import math
import sched
import selectors
import socket
from collections import defaultdict
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import partial

from dnslib import DNSError

from testbed.faults.needs import Needs
from testbed.history.names import LookupEnding
from testbed.plan import Layout
from testbed.rig.control import Control
from testbed.rig.network.fabric import Fabric, Host
from testbed.rig.network.lookup_log import LookupLog
from testbed.rig.network.name_servers import LONGEST_MESSAGE, PORT, NameServers
from testbed.rig.network.names import NO_DOMAIN, Answer, Names, refusal, split_id
from testbed.spec.topology import NOWHERE

ADDRESS = "127.0.0.11"
# With no search list, clients would make one from the host's name.
RESOLV_CONF = f"nameserver {ADDRESS}\nsearch {NO_DOMAIN}\noptions ndots:0\n"
_REPORTING = 0.5


@dataclass(eq=False)
class Failure:
    sites: list[str]
    ending: LookupEnding | None  # None: the true answer.
    delay: float = 0
    lookups: int = 0


@dataclass(frozen=True)
class _Query:
    listener: socket.socket
    client: tuple[str, int]
    message: bytes


def _quietly(step: Callable[[], object]) -> None:
    """A message that is no question, or a client that has gone, ends only that lookup."""
    with suppress(DNSError, OSError):
        step()


class Resolver(ExitStack):
    def __init__(
        self, control: Control, layout: Layout, needs: Needs, fabric: Fabric, services: dict[str, Host]
    ) -> None:
        super().__init__()
        self._control, self._sites = control, layout.sites
        self._sites_that_ask = {site for name in needs.lookups for site in layout.sites_named(name)}
        self.failures: list[Failure] = []
        self._names, self._log = Names(layout, services), LookupLog()
        self._delayed = sched.scheduler(control.now)
        self.find = self._names.find
        # By site, when each name and kind of record leaves its cache.
        self._cached: dict[str, dict[tuple[str, int], float]] = defaultdict(dict)
        self._selector = self.enter_context(selectors.DefaultSelector())
        self._servers = self.enter_context(NameServers(fabric, self._names, self._selector))
        callers = {host: name for name, host in services.items()}
        for host in fabric.hosts:
            listener = self.enter_context(host.namespace.datagrams(ADDRESS, PORT))
            hear = partial(self._hear, listener, host.site, callers.get(host))
            self._selector.register(listener, selectors.EVENT_READ, hear)
        waker, woken = map(self.enter_context, socket.socketpair())
        self._selector.register(woken, selectors.EVENT_READ)
        self.callback(control.spawn(self._serve).join, 1)
        self.callback(waker.close)

    def addresses_for(self, site: str) -> dict[str, str]:
        """The names that a load on `site` need not ask for."""
        may_fail = site in self._sites_that_ask
        hosts = self._names.seen_from(site)
        known = {name: host.address for name, host in hosts.items() if host.site == site or not may_fail}
        return known | {NOWHERE: NOWHERE}  # A captive portal redirects there.

    def empty_caches(self, sites: list[str]) -> None:
        for site in sites:
            self._cached.pop(site, None)

    def _serve(self) -> None:
        reported, is_closing = self._control.now(), False
        while not is_closing:
            until_next = self._delayed.run(blocking=False)
            for key, _ in self._selector.select(min(until_next or _REPORTING, _REPORTING)):
                if key.data is None:
                    is_closing = True
                    break
                _quietly(key.data)
            if (now := self._control.now()) >= reported + _REPORTING or is_closing:
                reported = now
                for event in self._log.report(now, is_last=is_closing):
                    self._control.emit(event)

    def _hear(self, listener: socket.socket, site: str, caller: str | None) -> None:
        """`caller` is None for a load."""
        message, client = listener.recvfrom(LONGEST_MESSAGE)
        query, question, now = _Query(listener, client, message), split_id(message)[1], self._control.now()
        answer = self._names.answer(question, site)
        if answer.known_at is None:
            self._reply(query, answer, answer.ending)
            return
        if caller and answer.wants_address:
            self._log.asked(query, caller, answer, now)
        if caller and now < self._cached[site].get((answer.name, answer.kind), -math.inf):
            self._reply(query, answer, answer.ending)
            return
        failures = [failure for failure in list(self.failures) if site in failure.sites]
        for failure in failures:
            failure.lookups += answer.wants_address
        endings = [failure.ending for failure in failures if failure.ending]
        if "unanswered" in endings:
            return
        if endings:
            go_on = partial(self._reply, query, answer, endings[-1])
        elif caller:
            heard_back = partial(self._heard_back, query, answer, site)
            go_on = partial(self._servers.ask, site, answer.known_at, question, heard_back)
        else:
            go_on = partial(self._reply, query, answer, answer.ending if answer.service else "nxdomain")
        self._delayed.enter(sum(failure.delay for failure in failures), 0, _quietly, (go_on,))

    def _heard_back(self, query: _Query, answer: Answer, site: str, is_answered: bool) -> None:
        if is_answered and (lifetime := self._sites[site].dns_cache):
            self._cached[site][answer.name, answer.kind] = self._control.now() + lifetime
        self._reply(query, answer, answer.ending if is_answered else "servfail")

    def _reply(self, query: _Query, answer: Answer, ending: LookupEnding) -> None:
        message_id, question = split_id(query.message)
        reply = answer.reply if ending == answer.ending else refusal(question, ending)
        self._log.ended(query, ending, self._control.now())
        query.listener.sendto(message_id + reply, query.client)
