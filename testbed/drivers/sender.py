"""Plays one scheduled request to its end, and says what happened."""

from collections.abc import Mapping
from time import monotonic
from typing import cast

from testbed.drivers.driver import Reply
from testbed.drivers.network import Network
from testbed.drivers.retrying import Result
from testbed.drivers.session import Session
from testbed.drivers.step_records import StepRecorder
from testbed.drivers.step_runner import Progress, StepRunner
from testbed.hiding.secrets import Secrets
from testbed.history.requests import RequestEvent
from testbed.wire.load import DESCRIBED
from testbed.workload import tracing
from testbed.workload.conversations import Conversation, Turn
from testbed.workload.failures import Failure
from testbed.workload.placeholders import Values
from testbed.workload.speech.clips import encode_clips
from testbed.workload.workload import Fields, ScheduledRequest, Workload
from testbed.workload.writing_step import writing_step


class Sender:
    def __init__(self, workload: Workload, network: Network, contents: Mapping[str, bytes]) -> None:
        self.workload = workload
        self._load = load = workload.load
        self._contents = contents
        self._conversation = conversation = Conversation(load)
        self._steps = [tracing.with_header(s) if workload.is_traced else s for s in conversation.steps()]
        has_steps = len(self._steps) > 1 or load.turns is not None or self._steps[0].pause
        self._recorder = StepRecorder(load, conversation) if has_steps else None
        self._writing_step = writing_step(self._steps) if load.verify else -1
        self._runner = StepRunner(self._steps, load.retry, network, load.connection == "reuse", load)
        encode_clips(self._steps, workload.rows.values(), contents)
        self.use({})

    def use(self, saved: Fields) -> None:
        """Takes what `setup` saved."""
        self._saved = saved
        private = {name: value for name, value in saved.items() if not name.startswith(DESCRIBED)}
        self._secrets = Secrets.of_setup(private) if private else None

    def play(self, request: ScheduledRequest, due: float) -> RequestEvent:
        lag = monotonic() - due
        deadline = self._load.deadline
        fields = self.workload.fields(request)
        progress = Progress(Session(self._load.cookies))
        turns = self._conversation.turns(fields, request.id) if self._recorder else []
        saved, trace = dict(self._saved), None
        if self.workload.is_traced:
            saved[tracing.SAVED_AS], trace = tracing.traceparent(request.id)
        result: Result
        if lag >= deadline:
            result = Failure("the generator was too late to send it", generator_fault=True)
            progress.attempts = 0
        else:
            values = Values(request.id, fields, saved, self._contents, request.route)
            result = self._runner.run(
                values, due + deadline, progress, [t.input for t in turns] if turns else ()
            )
        latency = ((isinstance(result, Reply) and result.whole_at) or monotonic()) - due
        event: RequestEvent = {
            "type": "request",
            "load": self._load.name,
            "site": self._load.site,
            "id": request.id,
            "row": request.row,
            "fields": fields,
            "at": request.at,
            "lag": round(lag + progress.overslept, 6),
            "latency": min(round(latency, 6), deadline),
            "end": "reply",
            "attempts": progress.attempts,
        }
        if trace is not None:
            event["trace"] = trace
        if isinstance(result, Failure) and result.generator_fault:
            event.update({"end": "error", "error": str(result), "generator_fault": True})
        elif result is None or latency > deadline:
            event.update({"end": "timeout", "latency": deadline})
        elif isinstance(result, Failure):
            event.update({"end": "error", "error": str(result)})
        else:
            event.update({"status": result.status, "headers": result.headers, "body": result.body})
            if result.truncated:
                event["truncated"] = True
        if self._recorder:
            self._add_steps(event, self._recorder, progress, turns, due)
        if progress.session.timed:
            event["sends"] = [watch.record(due) for watch in progress.session.timed]
        if progress.session.redirects:
            event["redirects"] = list(progress.session.redirects)
        if (accepted := progress.accepted.get(self._writing_step)) and accepted[0] is not result:
            event["acknowledged"] = round(accepted[1] - due, 6)
        if progress.last_stream and event["end"] != "timeout":
            event.update(cast(RequestEvent, progress.last_stream.record()))
        if progress.streams:
            _add_timing(event, progress, due)
        if self._secrets:  # What the row itself holds is no secret, and its answer may need it.
            event, _ = self._secrets.hide_in_reply(event, self._load, map(str, fields.values()))
        return event

    def _add_steps(
        self, event: RequestEvent, recorder: StepRecorder, progress: Progress, turns: list[Turn], due: float
    ) -> None:
        played = progress.played
        if played:
            event["steps"] = recorder.records(played, event["fields"], turns, due)
        if (turns or len(self._steps) > 1) and event.get("status", 300) >= 300:
            event["step"] = self._load.step_name(max(len(played) - 1, 0))
        if paused := sum(one.paused for one in played):
            event["paused"] = round(paused, 6)
        if turns:  # The request's own reply is that of its last turn.
            asked = {"input": turns[-1].input} | (
                {"expected": turns[-1].expected} if turns[-1].expected else {}
            )
            event["fields"] = event["fields"] | asked


def _add_timing(event: RequestEvent, progress: Progress, due: float) -> None:
    streams = progress.streams
    begun = [(pace.first, pace, stream) for stream in streams if (pace := stream.pace()).first is not None]
    if not begun:
        return
    began, last, stream = begun[-1]
    # A stream that never ended left its reader waiting from its last piece on.
    silence = 0 if stream.ended else due + event["latency"] - last.last
    paused = (
        sum(one.paused for one in progress.played if one.began <= begun[0][0]) if "paused" in event else 0
    )
    event["ttft"] = round(begun[0][0] - due - paused, 6)
    event["tokens"], event["pieces"], event["arrivals"] = last.tokens, last.pieces, last.arrivals
    if (first_tokens := round(last.tokens * last.first_pieces / last.pieces)) > 1:
        event["first_tokens"] = first_tokens
    event["streamed_for"] = round(last.last - began, 6)
    event["stall"] = round(max(silence, *(pace.stall for _, pace, _ in begun)), 6)
