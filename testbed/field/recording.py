"""Starts a recording in a folder, or goes on with the one that is there."""

import hashlib
import ipaddress
import math
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from testbed.errors import InputError
from testbed.field.journal import LOG, Entry, Journal, Way, read_journal
from testbed.field.probe import SILENT_PINGS, Line, Probe, Terms, ping_cost
from testbed.field.sockets import Datagrams, look_up, split_address
from testbed.spec.quantities import format_size

_PING_EVERY, _RAREST_PINGS = 0.5, 10.0
_PINGS_SHARE = 0.6  # The most that they get of the budget.
_LEAST_FOR_TRAINS = 2**16
_LOOKUP = 2**12  # Allowed for a name's lookup, with its retries.


class _Past:
    """What the log says so far."""

    def __init__(self, target: str) -> None:
        self.target = target
        self.spent = self.stretches = 0
        self.address: str | None = None  # At which the target last answered.
        self.measured: frozenset[Way] = frozenset()
        self._lengths: dict[int, float] = {}

    def add(self, entry: Entry) -> None:
        self.spent, self.stretches = entry.spent, entry.stretch + 1
        self.measured |= {capacity.way for capacity in entry.capacities}
        if entry.has_answered:
            self._lengths[entry.stretch] = entry.t
        if entry.target == self.target and entry.heard is not None:
            self.address = entry.address

    @property
    def seconds(self) -> float:
        return sum(self._lengths.values())

    def opening(self, address: str, every: float, cost: int = 0) -> Entry:
        return Entry(
            stretch=self.stretches,
            target=self.target,
            address=address,
            has_answered=self.address is not None,
            every=every,
            spent=self.spent + cost,
        )


def record_link(
    endpoint: str,
    key: bytes,
    budget: int,
    seconds: float,
    folder: Path,
    say: Callable[[str], None],
    line: Line | None = None,
) -> None:
    """`budget` and `seconds` are for the whole folder. `line` stands in for the network."""
    name, port = split_address(endpoint)
    if budget < (least := _least_budget(seconds, name)):
        raise InputError(f"--budget: so long a recording takes {format_size(least * 1.05)} or more")
    past = _Past(hashlib.sha256(endpoint.encode() + b"\0" + key).hexdigest()[:8])
    lookup = 0 if _is_address(name) else _LOOKUP
    with _locked(folder):
        for entry in read_journal(folder) if (folder / LOG).exists() else ():
            past.add(entry)
        if past.seconds >= seconds or budget - past.spent < lookup + ping_cost(name):
            say(f"{folder} has had all of its time or budget. To add to it, raise --for or --budget.")
            return
        every = _ping_interval(budget - past.spent, seconds - past.seconds, name)
        with closing(Journal(folder)) as journal:

            def log(entry: Entry) -> None:
                journal.write(entry)
                past.add(entry)

            if lookup:
                log(past.opening(name, every, lookup))
            host = _find(name, port, past.address)
            say(
                f"Recording the link to {endpoint}, with {format_size(budget - past.spent)} to use."
                f" Outages over {SILENT_PINGS * every:.0f} s are seen. Ctrl-C stops it."
            )
            with closing(Datagrams(host)) as datagrams:
                is_over = False
                while not is_over:
                    terms = Terms((host, port), key, budget, seconds - past.seconds, past.measured)
                    is_over = Probe(line or datagrams, terms, past.opening(host, every), log).run()
    if past.address is None:
        raise InputError(
            f"{endpoint} did not answer. Check that `testbed endpoint` runs there with the same key,"
            f" and that UDP port {port} is open all the way"
        )


def _least_budget(seconds: float, host: str) -> int:
    return _LEAST_FOR_TRAINS + math.ceil(seconds / _RAREST_PINGS * ping_cost(host) / _PINGS_SHARE)


def _ping_interval(budget: int, seconds: float, host: str) -> float:
    affordable = seconds * ping_cost(host) / (_PINGS_SHARE * budget)
    return min(max(math.ceil(affordable * 10) / 10, _PING_EVERY), _RAREST_PINGS)


def _is_address(name: str) -> bool:
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return False
    return True


def _find(name: str, port: int, known: str | None) -> str:
    try:
        return look_up(name, port)
    except InputError:
        if known is None:
            raise
        return known  # The power may come back before the link does.


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Two recorders would each spend the whole budget."""
    lock = FileLock(folder / ".lock", timeout=0)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except Timeout as error:
        raise InputError(f"another `testbed record` is recording into {folder}") from error
    except OSError as error:
        raise InputError(f"cannot write in {folder}: {error.strerror}") from error
    try:
        yield
    finally:
        lock.release()
