"""Runs one request's steps, with their retries and polls, under one deadline, whatever the protocol."""

import json
from dataclasses import asdict, dataclass, field
from time import monotonic
from typing import Any, cast
from urllib.parse import urlsplit

import gevent
import jsonpath

from testbed.drivers.driver import Driver, Reply, Request, StreamSoFar
from testbed.drivers.network import Network
from testbed.drivers.registry import DRIVERS
from testbed.drivers.retrying import Result, wait_before_retry
from testbed.grading import replies
from testbed.history.requests import RequestEvent
from testbed.spec.judging import Judging
from testbed.spec.requests import FromHeader, Poll, Retry, Step
from testbed.workload.failures import Failure
from testbed.workload.placeholders import Values
from testbed.workload.streams.excerpts import Sought

_PROMPT_ENOUGH = 0.005


@dataclass(slots=True)
class Progress:
    step: int = 0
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
        gevent.sleep(seconds)
        self.overslept += max(0, monotonic() - due - _PROMPT_ENOUGH)


class StepRunner:
    def __init__(
        self,
        steps: list[Step],
        retry: Retry | None,
        network: Network,
        reuse: bool,
        judging: Judging | None = None,
    ) -> None:
        """`judging` holds the rules that will read the last reply."""
        self._retry = retry
        kinds = [DRIVERS[urlsplit(step.url).scheme] for step in steps]
        drivers = {kind: kind(network, reuse) for kind in set(kinds)}  # So that steps share connections.
        self._steps = [
            (
                step,
                drivers[kind],
                drivers[kind].prepare(step, _sought(step, judging if step is steps[-1] else None)),
                _finders(step),
            )
            for step, kind in zip(steps, kinds, strict=True)
        ]

    def run(self, values: Values, expiry: float, progress: Progress) -> Result:
        """The last step's result, or that of the first to go wrong. Adds to `values.saved`."""
        result: Result = None
        for progress.step, (step, driver, render, finders) in enumerate(self._steps):
            try:
                request = render(values)
            except ValueError:  # Rows were checked beforehand, so a reply gave this.
                return Failure("a saved value cannot be sent")
            result = self._attempts(driver, request, expiry, progress)
            if isinstance(result, Reply) and result.status < 300:
                progress.accepted[progress.step] = result, monotonic()
            while step.poll is not None and isinstance(result, Reply):
                try:
                    if not _is_pending(step.poll, result):
                        break
                except Failure as failure:
                    return failure
                progress.pause(max(0, min(step.poll.every, expiry - monotonic())))
                if monotonic() >= expiry:
                    return None
                result = self._attempts(driver, request, expiry, progress)
            if not isinstance(result, Reply) or result.status >= 300:
                return result
            for name, finder in finders.items():
                if (value := _found(finder, result)) is None:
                    return Failure(f"the reply has nothing to save as {name}")
                values.saved[name] = value
        return result

    def _attempts(
        self, driver: Driver[Request], request: Request, expiry: float, progress: Progress
    ) -> Result:
        retry = self._retry
        earlier = len(progress.streams)
        attempts = 1
        while True:
            del progress.streams[earlier:]
            left = expiry - monotonic()
            result = _attempt(driver, request, progress, min(retry.timeout or left, left) if retry else left)
            wait = wait_before_retry(retry, attempts, result)
            if wait is None or monotonic() + wait >= expiry:
                return result
            progress.pause(wait)
            attempts += 1
            progress.attempts += 1


def _attempt(driver: Driver[Request], request: Request, progress: Progress, seconds: float) -> Result:
    progress.last_stream = None
    with gevent.Timeout(max(seconds, 1e-6), False):
        try:
            return driver.send(request, progress.add_stream)
        except Failure as failure:
            return failure
    return None


def _is_pending(poll: Poll, reply: Reply) -> bool:
    read = replies.Reply(cast(RequestEvent, asdict(reply)))
    if read.carries(poll.fail):
        raise Failure("the job failed, by `poll.fail`")
    if reply.status >= 300 or read.carries(poll.until):
        return False
    if reply.truncated:
        raise Failure("a polled reply was too long to read", generator_fault=True)
    return True


def _sought(step: Step, judging: Judging | None) -> Sought:
    markers = [*step.poll.until, *step.poll.fail] if step.poll else []
    if judging is None:
        return Sought.by(markers, step.save.values())
    return Sought.by([*markers, *judging.fallback, *judging.declined], [*step.save.values(), judging.answer])


def _finders(step: Step) -> dict[str, Any]:
    return {k: v if isinstance(v, FromHeader) else jsonpath.compile(v) for k, v in step.save.items()}


def _found(finder: Any, reply: Reply) -> object:
    if isinstance(finder, FromHeader):
        value = reply.headers.get(name := finder.header.lower())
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
