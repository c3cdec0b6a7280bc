"""Draws a system's habits, its load and its fault. The same seed always gives the same design."""

from dataclasses import dataclass, fields
from random import Random

ROWS = 12


@dataclass
class Design:
    seed: int
    writes: bool = False  # It saves records in a store. Otherwise it answers questions with a model.

    # The load and the fault.
    rate: float = 5
    arrivals: str = "even"
    deadline: float = 3
    load_retries: bool = False
    load_reuses: bool = False
    reference: bool = False
    rtt: float = 0
    fault: str = "drop"
    before: float = 4
    lasts: float = 4
    after: float = 8

    # How it calls what is in the cloud.
    work: float = 0.02
    timeout: float | None = 0.5
    tries: int = 1
    backoff: float = 0
    pooled: bool = False
    refills_pool: bool = False  # In the background, so it keeps connecting while the other end is down.
    has_gateway: bool = False  # A service between the two, which makes the retries.
    speaks_http: bool = True
    looks_up_each_time: bool = False
    passes_trace: bool = False
    probe: str | None = None  # What its poller does: `health`, `same_path` or `connect`.
    probe_every: float = 1
    probe_jitter: float = 0  # A share of the pause.
    probes_faster_when_down: bool = False
    trusts_probe: bool = False
    trips_after: int = 0  # Failures in a row that open its breaker. 0: it has none.
    cools_for: float | None = 1  # None: the breaker never closes.

    # How it answers.
    index_calls: int = 0  # To a healthy service on the device, for each question.
    cache: str | None = None  # `popular` rows are always known; `expiring` keeps answers for 2 s.
    flaky: float = 0  # The share that fails whatever the weather.
    fallback: str | None = None  # `local`, `standby`, `apology` or `decline`. None: an error.
    marker: str | None = None  # `json` or `header`. With `service` nothing is marked.
    fallback_errs: bool = False  # On every third row.
    probes_standby: bool = False
    standing_row: bool = False  # One row is always marked.
    aftermath: str | None = None  # `poisoned`, `apologises`, `reloads` or `relapses`.
    aftermath_lasts: float = 3

    # How it writes.
    queues: bool = False  # It acknowledges first, and forwards later.
    polled: bool = False
    gives_up: bool = True
    resends_after: float | None = None  # What failed once is sent once more, this long after the last write.
    prefix: str = ""
    store_is_durable: bool = True
    store_is_idempotent: bool = False
    store_drops: str | None = None  # `first` or `some`.
    store_has_old_rows: bool = False
    within: float = 4

    @property
    def duration(self) -> float:
        return self.before + self.lasts + self.after

    def __str__(self) -> str:
        changed = (each for each in fields(self) if getattr(self, each.name) != each.default)
        return " ".join(f"{each.name}={getattr(self, each.name)}" for each in changed)


class _Dice(Random):
    def chance(self, share):
        return self.random() < share

    def one_of(self, *values):
        return values[int(self.random() * len(values))]  # Only `random()` is the same in every Python.


def draw_design(seed: int) -> Design:
    dice = _Dice(f"{seed}/design")
    design = Design(seed, writes=dice.chance(0.25))
    _draw_load(design, dice)
    _draw_calls(design, dice)
    (_draw_writing if design.writes else _draw_answering)(design, dice)
    return design


def _draw_load(design, dice):
    design.rate = dice.one_of(0.8, 1.5, 3, 4, 6, 8, 10, 14)
    design.arrivals = dice.one_of("even", "poisson")
    design.load_reuses = dice.chance(0.25)
    design.rtt = dice.one_of(0, 0.02, 0.06)
    design.fault = dice.one_of(
        "drop", "drop", "reject", "503", "503", "429", "slow", "kill", "kill", "pause", "pause", "kill_app"
    )
    design.before, design.lasts = dice.one_of(3.6, 4.1, 4.7), dice.one_of(3, 3.5, 4)
    if design.rate < 2:
        design.before, design.lasts, design.after = design.before + 3, design.lasts + 2, design.after + 2


def _draw_calls(design, dice):
    design.work = dice.one_of(0.005, 0.03, 0.12)
    design.timeout = dice.one_of(0.5, 0.5, 0.8, 0.8, 2, None)
    design.tries = dice.one_of(1, 1, 1, 2, 3, 4)
    design.backoff = dice.one_of(0, 0, 0.1, 0.3)
    design.pooled = dice.chance(0.4)
    design.refills_pool = design.pooled and dice.chance(0.3)
    meets_http_fault = design.fault in ("503", "429", "slow")
    design.speaks_http = meets_http_fault or not dice.chance(0.12)
    design.looks_up_each_time = dice.chance(0.2)
    design.passes_trace = design.speaks_http and dice.chance(0.25)
    if dice.chance(0.45):
        design.probe = dice.one_of("health", "health", "health", "same_path", "connect")
        design.probe_every = dice.one_of(0.15, 0.4, 0.7, 1)
        design.probe_jitter = dice.one_of(0, 0, 0.3)
        design.probes_faster_when_down = dice.chance(0.2)


def _draw_answering(design, dice):
    design.has_gateway = dice.chance(0.12)
    design.load_retries = dice.chance(0.15)
    design.reference = dice.chance(0.06)
    design.trusts_probe = bool(design.probe) and dice.chance(0.3)
    if dice.chance(0.3):
        design.trips_after, design.cools_for = dice.one_of(2, 3, 5), dice.one_of(1, 2, 3.5, None)
    design.index_calls = dice.one_of(0, 0, 0, 0, 0, 1, 3)
    design.cache = dice.one_of(None, None, None, None, "popular", "expiring")
    design.fallback = dice.one_of(None, "decline", "apology", "local", "local", "standby", "standby")
    if design.fallback in ("local", "standby"):
        design.marker = dice.one_of("json", "header", *["service"] * 3 * (design.fallback == "standby"))
        design.fallback_errs = dice.chance(0.25)
        design.probes_standby = design.fallback == "standby" and dice.chance(0.6)
        design.standing_row = design.marker != "service" and dice.chance(0.25)
    design.aftermath = dice.one_of(*[None] * 6, "poisoned", "apologises", "reloads", "relapses")
    design.aftermath_lasts = dice.one_of(2, 2.5, 3.5)
    if design.aftermath == "reloads":
        design.deadline = 5
    # No run this short can tell a few failures by chance from a few that the fault left behind.
    if design.rate >= 6 and design.aftermath != "poisoned" and dice.chance(0.25):
        design.flaky = dice.one_of(0.04, 0.1)


def _draw_writing(design, dice):
    design.after = 3
    design.probe = design.probe and "health"
    design.queues = dice.chance(0.65)
    if design.queues:
        design.polled, design.gives_up = dice.chance(0.3), dice.chance(0.4)
        design.timeout = design.timeout or 1
        design.resends_after = 2.5 if dice.chance(0.25) else None
    design.prefix = dice.one_of("", "", "note-")
    design.store_is_durable = dice.chance(0.6)
    design.store_is_idempotent = dice.chance(0.35)
    design.store_drops = dice.one_of(*[None] * 6, "first", "some")
    design.store_has_old_rows = dice.chance(0.25)
