"""Runs an exploration: keeps the players busy for as long as the budget lasts, and saves as it goes."""

import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from testbed.controller.interrupts import on_interrupt
from testbed.controller.placement import Mode, choose_mode
from testbed.controller.programs import has_toxiproxy
from testbed.errors import InputError
from testbed.experiments.explore.bench import Bench, Players
from testbed.experiments.explore.cluster import Cluster
from testbed.experiments.explore.explorer import Explorer
from testbed.experiments.explore.folder import Folder
from testbed.experiments.explore.moves import Moves
from testbed.experiments.explore.result import Exploration
from testbed.experiments.explore.search import Search
from testbed.experiments.explore.subject import Subject, fingerprint_of
from testbed.experiments.explore.summary import story, summarise
from testbed.experiments.explore.trials import Played
from testbed.experiments.room import check_jobs
from testbed.plan import STRESSED, Plan
from testbed.report.text import counted
from testbed.spec.quantities import LONGEST_TIME, format_duration, parse_duration

_LEAST_BUDGET, _TRIALS_IN_A_ROW = 120, 10
_OVERTIME = 0.2  # Of the budget, for replaying what was found near its end.
_BETWEEN_TALLIES = 10
_ALWAYS_PLAYED = 3  # However short the budget: two trials with no fault, and one with.
_LONGEST_START = 6 * 3600  # Builds and downloads on a worker. Each has a tighter deadline of its own.


def explore(
    subject: Subject,
    budget: str | float | None,
    out: Path | None,
    say: Callable[[str], None],
    *,
    jobs: int | None = None,
    scheduler: str | None = None,
    search: Callable[[Plan, Moves], Search] = Search,
) -> Exploration:
    check_jobs(jobs)
    plan = subject.plan()
    services = plan.conditions[STRESSED].services.values()
    is_elsewhere = (
        not scheduler and choose_mode(uses_engine=any(s.is_container for s in services)) is Mode.IMAGE
    )
    moves = Moves(plan, has_toxiproxy(is_elsewhere))
    explorer = Explorer(plan, moves, search(plan, moves))
    seconds = _seconds_of(budget, explorer.criteria.shortest_trial)
    if jobs is None and any(service.external for service in services):
        jobs = 1
        say("Trials would share an `external` service, so they are played one at a time; --jobs allows more")
    with Folder.open(out, subject, plan) as folder:
        sitting = _Sitting(explorer, folder, seconds, say)
        players: Players
        if scheduler is None:
            players = Bench(subject, plan, folder.scratch, jobs, say)
        else:
            players = Cluster(scheduler, subject, fingerprint_of(plan), jobs, say)
        with on_interrupt(sitting.interrupt):
            try:
                with closing(players):
                    sitting.play(players)
            finally:
                exploration = sitting.save(is_last=True)
    return exploration


def _seconds_of(budget: str | float | None, trial: float) -> float:
    if budget is None:
        return max(_LEAST_BUDGET, _TRIALS_IN_A_ROW * trial)
    try:
        seconds = parse_duration(budget) if isinstance(budget, str) else float(budget)
    except ValueError as error:
        raise InputError(f"--budget: {error}") from error
    if not trial <= seconds <= LONGEST_TIME:
        raise InputError(
            f"--budget must be from {format_duration(trial)}, which one trial takes, to 7 days; "
            "for shorter trials, give the scenario a shorter `duration` or `verify.within`"
        )
    return seconds


class _Sitting:
    """One start of the command, with a budget of its own."""

    def __init__(self, explorer: Explorer, folder: Folder, budget: float, say: Callable[[str], None]) -> None:
        self._explorer, self._folder, self._budget, self._say = explorer, folder, budget, say
        self._is_interrupted = False
        for played in folder.earlier_trials():
            if any(step.move not in explorer.moves.by_name for step in played.trial.schedule.steps):
                raise InputError(
                    f"{folder.path} holds faults that are not in play here; choose another --out"
                )
            explorer.learn(played)
        self._earlier = max((played.ended for played in explorer.played), default=0)
        self._opened = time.monotonic()
        self._began: float | None = None
        self._running = 0
        # What a trial takes beyond its load: starting, draining and `verify`.
        self._overhead = explorer.criteria.shortest_trial - explorer.criteria.duration + 2
        self._told = {case: case.is_open for case in explorer.cases}
        self._next_tally = _BETWEEN_TALLIES
        self.save()
        if explorer.played:
            say(f"Resuming after {counted(len(explorer.played), 'trial')}")

    def interrupt(self) -> None:
        self._is_interrupted = True

    @property
    def _elapsed(self) -> float:
        """Since the first trial began, so builds and downloads take none of the budget."""
        return 0 if self._began is None else time.monotonic() - self._began

    @property
    def _is_overdue(self) -> bool:
        """Trials take longer than was reckoned, as when a service hangs while it starts."""
        if len(self._explorer.played) < _ALWAYS_PLAYED:
            return time.monotonic() - self._opened > self._budget + _LONGEST_START
        return self._elapsed > self._budget * (1 + _OVERTIME) + self._overhead + _BETWEEN_TALLIES

    def _fits(self, duration: float, follows_up: bool) -> bool:
        is_first = len(self._explorer.played) + self._running < _ALWAYS_PLAYED
        return is_first or self._elapsed + duration + self._overhead <= self._budget * (
            1 + _OVERTIME * follows_up
        )

    def play(self, players: Players) -> None:
        gates = "; ".join(self._explorer.criteria.gates)
        self._say(f"Exploring for {format_duration(self._budget)}, held to: {gates}")
        may_have_more = True
        while (may_have_more or self._running) and not (self._is_interrupted or self._is_overdue):
            while may_have_more and players.has_room():
                if (trial := self._explorer.next(self._fits)) is None:
                    may_have_more = False
                else:
                    self._began = self._began or time.monotonic()
                    self._running += 1
                    players.start(trial)
            for trial, ruling, run in players.finished(0.25):
                self._running, may_have_more = self._running - 1, True
                if not ruling.ended_early:
                    self._overhead += (ruling.took - trial.schedule.duration - self._overhead) / 4
                played = Played(trial=trial, ruling=ruling, ended=round(self._earlier + self._elapsed, 1))
                self._folder.add(played, run)
                self._explorer.learn(played)
            self._tell()

    def _tell(self) -> None:
        explorer = self._explorer
        for case in explorer.cases:
            if case not in self._told:
                steps = case.lead.trial.schedule.steps
                how = "failed" if case.gate in case.lead.ruling.broken else "was in danger"
                self._say(f"  With {story(explorer.moves, steps)}, `{case.gate}` {how}. Replaying it")
            if not case.is_open and self._told.get(case, True):
                best = case.best
                self._say(
                    f"  Confirmed, with {story(explorer.moves, best.schedule.steps)}"
                    if best
                    else "  It did not recur"
                )
                self.save()
            self._told[case] = case.is_open
        if self._elapsed >= self._next_tally:
            self._next_tally += max(_BETWEEN_TALLIES, int(self._budget / 60))
            doubted = sum(played.ruling.is_in_doubt for played in explorer.played)
            self._say(
                f"{self._elapsed:4.0f} s: {counted(len(explorer.played), 'trial')}, {doubted} in doubt, "
                f"{self._running} playing; {counted(len(self.save().failures), 'failure')}"
            )

    def save(self, *, is_last: bool = False) -> Exploration:
        exploration = summarise(self._explorer, self._earlier + self._elapsed)
        exploration.interrupted = (
            self._is_interrupted or not is_last
        )  # As it would be, were this the last word.
        self._folder.save(exploration, is_last=is_last)
        return exploration
