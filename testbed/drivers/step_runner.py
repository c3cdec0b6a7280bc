"""Runs one request's steps, with their retries and polls, under one deadline, whatever the protocol."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from time import monotonic
from typing import Any
from urllib.parse import urlsplit

import gevent
import jsonpath

from testbed.drivers.driver import Driver, Reply, StreamSoFar
from testbed.drivers.network import Network
from testbed.drivers.registry import DRIVERS
from testbed.drivers.retrying import Result, wait_before_retry
from testbed.drivers.session import REDIRECTS, Session
from testbed.spec.load import Load
from testbed.spec.requests import FromHeader, Poll, Retry, Step
from testbed.workload.failures import Failure
from testbed.workload.links import Link
from testbed.workload.placeholders import HISTORY, History, Values
from testbed.workload.streams.excerpts import Sought

_PROMPT_ENOUGH = 0.005


@dataclass(slots=True)
class Played:
    """One step, or one turn of the last step."""

    step: int
    turn: int | None
    paused: float
    began: float
    ended: float = 0
    reply: Reply | None = None
    stream: StreamSoFar | None = None
    was_redirected: bool = False


@dataclass(slots=True)
class Progress:
    session: Session = field(default_factory=Session)
    played: list[Played] = field(default_factory=list)
    attempts: int = 1  # One, and one more for each retry in any step.
    streams: list[StreamSoFar] = field(default_factory=list)  # Of each streamed step's last attempt.
    overslept: float = 0
    # By step, its first reply if that was a 2xx, and when it came.
    accepted: dict[int, tuple[Reply, float]] = field(default_factory=dict)
    last_stream: StreamSoFar | None = None  # If the latest attempt was streamed.

    def add_stream(self, stream: StreamSoFar) -> None:
        self.streams.append(stream)
        self.last_stream = stream

    def pause(self, seconds: float) -> None:
        """A busy generator wakes late for every poll, which must not pass for a slow server."""
        due = monotonic() + seconds
        self.session.read_cookies()
        gevent.sleep(max(0, due - monotonic()))
        self.overslept += max(0, monotonic() - due - _PROMPT_ENOUGH)


class _Prepared:
    """A step, with all that can be worked out before the clock starts."""

    def __init__(self, step: Step, driver: Driver[Any], load: Load | None, is_last: bool) -> None:
        self.step, self.driver, self.finders = step, driver, _finders(step)
        self.render = driver.prepare(step, _sought(step, load))
        self._ending = [*(load.declined if load else ()), *(step.poll.fail if step.poll else ())]
        self._may_end_on_redirect = step.leaves_redirects and not (is_last and load)

    def follows(self, redirect: Reply) -> bool:
        return not (self.step.leaves_redirects or self._ends_request(redirect))

    def accepts(self, reply: Reply) -> bool:
        """A redirect that is left to the next step is no failure."""
        return reply.status < 300 or (
            self._may_end_on_redirect and reply.status in REDIRECTS and not self._ends_request(reply)
        )

    def _ends_request(self, redirect: Reply) -> bool:
        return bool(self._ending) and redirect.read().carries(self._ending)


class StepRunner:
    def __init__(
        self, steps: list[Step], retry: Retry | None, network: Network, reuse: bool, load: Load | None = None
    ) -> None:
        """`load` holds the rules that will read the replies."""
        self._retry, self._load = retry, load
        kinds = [DRIVERS[urlsplit(step.url).scheme] for step in steps]
        drivers = {kind: kind(network, reuse) for kind in set(kinds)}  # So that steps share connections.
        self._drivers = list(drivers.values())
        self._steps = [
            _Prepared(step, drivers[kind], load, step is steps[-1])
            for step, kind in zip(steps, kinds, strict=True)
        ]

    def run(self, values: Values, expiry: float, progress: Progress, turns: Sequence[str] = ()) -> Result:
        """The last step's result, or that of the first to go wrong. Adds to `values.saved`.

        With `turns`, the last step is sent for each, as its `input`.
        """
        result: Result = None
        for index, prepared in enumerate(self._steps):
            if turns and prepared is self._steps[-1]:
                result = self._converse(turns, values, expiry, progress)
                break
            result = self._play(index, None, prepared.step.pause, values, expiry, progress)
            if not (isinstance(result, Reply) and prepared.accepts(result)):
                break
        for driver in self._drivers:
            driver.end_visit()
        return result

    def _converse(self, turns: Sequence[str], values: Values, expiry: float, progress: Progress) -> Result:
        assert self._load is not None
        index, step, history = len(self._steps) - 1, self._steps[-1].step, History()
        values.saved.update(dict.fromkeys(step.save, "") | values.saved | {HISTORY: history})
        result: Result = None
        for turn, text in enumerate(turns):
            values.saved["input"] = text
            result = self._play(
                index, turn, self._load.pause if turn else step.pause, values, expiry, progress
            )
            if not isinstance(result, Reply) or result.status >= 300:
                break
            if (read := result.read()).carries(self._load.declined):
                break
            answer = read.answer(self._load.answer)
            history += [{"role": "user", "content": text}, {"role": "assistant", "content": answer}]
        return result

    def _play(
        self,
        index: int,
        turn: int | None,
        pause: float | None,
        values: Values,
        expiry: float,
        progress: Progress,
    ) -> Result:
        # The time for which the last reply was heard out is the user's, and so part of any pause.
        whole_at = progress.played and progress.played[-1].reply and progress.played[-1].reply.whole_at
        paused = monotonic() - whole_at if whole_at else 0
        if pause:
            pause = max(0, min(pause - paused, expiry - monotonic()))
            progress.pause(pause)
            paused += pause
        played = Played(index, turn, round(paused, 6), monotonic())
        progress.played.append(played)
        progress.last_stream = None
        result = None if paused and played.began >= expiry else self._send(index, values, expiry, progress)
        played.stream, played.reply = progress.last_stream, result if isinstance(result, Reply) else None
        played.was_redirected = result is not None and bool(progress.session.passed)
        played.ended = (played.reply and played.reply.whole_at) or monotonic()
        return result

    def _send(self, index: int, values: Values, expiry: float, progress: Progress) -> Result:
        prepared = self._steps[index]
        try:
            request = prepared.render(values)
        except ValueError:  # Rows were checked beforehand, so a reply gave this.
            return Failure("a saved value cannot be sent")
        result = self._attempts(prepared, request, expiry, progress)
        if isinstance(result, Reply) and result.status < 300:
            progress.accepted[index] = result, monotonic()
        while (poll := prepared.step.poll) is not None and isinstance(result, Reply):
            try:
                if not _is_pending(poll, result, progress.session.passed):
                    break
            except Failure as failure:
                return failure
            progress.pause(max(0, min(poll.every, expiry - monotonic())))
            if monotonic() >= expiry:
                return None
            result = self._attempts(prepared, request, expiry, progress)
        if prepared.finders and isinstance(result, Reply) and prepared.accepts(result):
            for name, finder in prepared.finders.items():
                # A login sets its cookie or its token on the redirect, not on the page that follows.
                replies = [*progress.session.passed, result] if isinstance(finder, FromHeader) else [result]
                value = next((found for one in replies if (found := _found(finder, one)) is not None), None)
                if value is None:
                    return Failure(f"the reply has nothing to save as {name}")
                values.saved[name] = value
        return result

    def _attempts(self, prepared: _Prepared, request: object, expiry: float, progress: Progress) -> Result:
        retry = self._retry
        earlier = len(progress.streams)
        attempts = 1
        while True:
            del progress.streams[earlier:]
            left = expiry - monotonic()
            result = _attempt(
                prepared, request, progress, min(retry.timeout or left, left) if retry else left
            )
            wait = wait_before_retry(retry, attempts, result)
            if wait is None or monotonic() + wait >= expiry:
                return result
            progress.pause(wait)
            attempts += 1
            progress.attempts += 1


def _attempt(prepared: _Prepared, request: object, progress: Progress, seconds: float) -> Result:
    progress.last_stream = None
    with gevent.Timeout(max(seconds, 1e-6), False):
        try:
            return progress.session.send(prepared.driver, request, progress.add_stream, prepared.follows)
        except Failure as failure:
            return failure
    return None


def _is_pending(poll: Poll, reply: Reply, redirects: Sequence[Reply]) -> bool:
    read = reply.read()
    if read.carries(poll.fail):
        raise Failure("the job failed, by `poll.fail`")
    if reply.status >= 300 or any(one.carries(poll.until) for one in [read, *map(Reply.read, redirects)]):
        return False
    if reply.truncated:
        raise Failure("a polled reply was too long to read", generator_fault=True)
    return True


def _sought(step: Step, load: Load | None) -> Sought:
    rules = [*step.poll.until, *step.poll.fail] if step.poll else []
    if load is None:
        return Sought.by(rules, step.save.values())
    return Sought.by([*rules, *load.fallback, *load.declined], [*step.save.values(), load.answer])


def _finders(step: Step) -> dict[str, Any]:
    return {k: v if isinstance(v, FromHeader) else jsonpath.compile(v) for k, v in step.save.items()}


def _found(finder: Any, reply: Reply) -> object:
    if isinstance(finder, FromHeader):
        value = reply.headers.get(name := finder.header.lower())
        if value and name in ("location", "operation-location"):
            return Link.found_at(reply.url, value)
        return value.partition(";")[0] if value and name == "set-cookie" else value
    try:
        document = json.loads(reply.body)
    except (ValueError, RecursionError):
        document = None
    documents = [document] if isinstance(document, dict | list) else []
    if not documents and str(finder) == "$":
        return (document if isinstance(document, str) else reply.body.strip()) or None
    try:
        return next(
            (value for one in documents + (reply.events or []) for value in finder.findall(one)), None
        )
    except jsonpath.JSONPathError:
        return None
