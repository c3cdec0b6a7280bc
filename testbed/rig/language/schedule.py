"""When a board would make each token of the calls that it has. It reads no clock, and does no I/O.

A loaded model takes as many calls as it has slots, in order. It reads one prompt at a time, while the replies
under way wait; then each step gives all of those one token. Models that work at once share the board.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

from testbed.rig.language.costs import Costs
from testbed.rig.language.prompts import Prompt, PromptCache


@dataclass(eq=False)
class Job:
    prompt: Prompt
    on_token: Callable[[], None] = lambda: None
    length: int | None = None  # The tokens that it makes in all, once the host has finished.
    began: float | None = None  # On its model's clock, as the next is.
    made: list[float] = field(default_factory=list)  # When each token was.
    read: float = 0  # The seconds of the whole board that went on its prompt.

    @property
    def is_done(self) -> bool:
        return self.length is not None and len(self.made) >= self.length


@dataclass(eq=False)
class LoadedModel:
    costs: Costs
    slots: int
    cache: PromptCache
    speed: float = 1  # Its share of the board's usual speed: 0 while paused, and less when hot or crowded.
    loading: float = 0  # The seconds of it that are left.
    jobs: list[Job] = field(default_factory=list)
    clock: float = 0  # It stands still while paused, when the host cannot be late.
    _stepped: float = 0

    def prompt_seconds(self, job: Job) -> float:
        (tokens, cached), parts = self.cache.counts(job.prompt), job.prompt.parts
        return parts * self.costs.prompt(math.ceil(tokens / parts), cached)

    def _reader(self) -> Job | None:
        job = next((job for job in self.jobs[: self.slots] if not job.made), None)
        if job is not None and job.began is None:
            job.began = self.clock
            self.cache.begin(job.prompt)
        return job

    def work_left(self) -> float:
        """Until it has loaded, read a prompt or made a step."""
        if self.loading:
            return self.loading
        if reader := self._reader():
            return max(0, self.prompt_seconds(reader) - reader.read)
        positions = [self.cache.counts(job.prompt)[0] + len(job.made) for job in self.jobs[: self.slots]]
        return max(0, self.costs.step(positions) - self._stepped)

    def work(self, seconds: float, *, finishes: bool) -> None:
        if self.loading:
            self.loading = 0 if finishes else max(0, self.loading - seconds)
            return
        if reader := self._reader():
            reader.read += seconds
        else:
            self._stepped = 0 if finishes else self._stepped + seconds
        if finishes:
            for job in [reader] if reader else self.jobs[: self.slots]:
                job.made.append(self.clock)
                job.on_token()
            self.drop_finished()

    def drop_finished(self) -> None:
        self.jobs = [job for job in self.jobs if not job.is_done]
        if not any(job.made for job in self.jobs):
            self._stepped = 0

    def abandon(self, job: Job) -> None:
        """Neither server looks for its caller in the middle of a prompt."""
        job.length = 0 if job.began is None else 1
        self.drop_finished()

    def write_afresh(self, job: Job, given: int) -> None:
        """For a first piece that the host gave late, so that the tokens after it keep the board's rate."""
        del job.made[given:]
        if len(self.jobs[: self.slots]) == 1:
            self._stepped = 0


class Schedule:
    """One board's."""

    def __init__(self) -> None:
        self.models: list[LoadedModel] = []
        self._now = self._idle_since = -math.inf

    def add(self, model: LoadedModel, job: Job, arrived: float) -> None:
        """An idle board is taken to have begun when the call `arrived`, however long we took to read it."""
        if not any(each.jobs for each in self.models):
            self._now = max(arrived, self._idle_since)
        if model not in self.models:
            self.models.append(model)
        model.jobs.append(job)

    def _waits(self) -> dict[LoadedModel, float]:
        working = [model for model in self.models if model.jobs and model.speed]
        return {model: model.work_left() * len(working) / model.speed for model in working}

    def advance(self, now: float) -> float:
        """Does all the work up to `now`, and says when something is next due."""
        while True:
            waits = self._waits()
            soonest = min(waits.values(), default=math.inf)
            passed = min(soonest, max(0, now - self._now))
            for model in self.models:
                model.clock += passed if model.speed and math.isfinite(passed) else 0
            for model, wait in waits.items():
                model.work(passed * model.speed / len(waits), finishes=wait <= passed)
            self._now = self._now + passed if passed == soonest else now
            if waits:
                self._idle_since = self._now
            if passed < soonest or not waits:
                return now + soonest - passed if waits else math.inf
