"""How streamed answers arrived and ended."""

from collections.abc import Iterator

import numpy as np

from testbed.scoring.outcomes import Outcome
from testbed.scoring.recording import Recording
from testbed.scoring.recording.streams import Ending
from testbed.scoring.remark import Remark
from testbed.spec.urls import transport_of

_ENDED_EARLY = {
    Ending.LENGTH: ("stream_length", "were cut off by a limit on their length (finish reason `length`)"),
    Ending.FILTERED: ("stream_filtered", "were stopped by a filter (finish reason `content_filter`)"),
}
_HOW_TO_READ = "say where the answer is with `stream: {event: NAME, text: $.KEY}`, or write `stream: false`"


def stream_findings(recording: Recording) -> Iterator[Remark]:
    requests = recording.requests.table
    streams = int(np.sum(~np.isnan(requests["ttft"]) | (requests["ending"] != Ending.NONE)))
    for ending, (kind, fate) in _ENDED_EARLY.items():
        if count := int(np.sum(requests["ending"] == ending)):
            yield Remark(
                kind=kind, text=f"{count} of {streams} streamed answers {fate}, and judged as they stood"
            )
    if count := int(requests["at_once"].sum()):
        yield Remark(
            kind="stream_buffered",
            text=f"{count} of {streams} streams arrived all at once, so tokens_per_second leaves them out: "
            "a proxy buffers them, as nginx does by default, or the app waits for the whole answer",
        )
    yield from _never_ended(recording)


def _never_ended(recording: Recording) -> Iterator[Remark]:
    """A WebSocket may stay open after its answer, so an ending that was not recognised looks like a stall."""
    requests = recording.requests.table
    for index, load in enumerate(recording.condition.loads):
        own = requests[requests["load"] == index]
        is_websocket = any(transport_of(step.url) == "websocket" for step in load.as_steps()[-1:])
        if is_websocket and len(own) and (own["outcome"] == Outcome.TIMEOUT).all():
            yield Remark(
                kind="stream_unended",
                text=f"no WebSocket of {load.name} closed or said that its answer was over: if the server "
                "did answer, say how it ends with `stream: {end: ...}`, or what it waits for with "
                "`audio: {end: ...}`",
            )


def unread_streams(recording: Recording) -> Iterator[tuple[bool, Remark]]:
    """Each with whether it is a doubt. Beside streams that were read, one with no answer is just wrong."""
    requests, condition = recording.requests.table, recording.condition
    is_unread = requests["ending"] == Ending.UNREAD
    for index in np.unique(requests["load"][is_unread]):
        own = requests["load"] == index
        unread = requests[own & is_unread]
        graded = unread[~np.isnan(unread["score"]) & (unread["outcome"] != Outcome.DECLINED)]
        none_was_read = np.isnan(requests["ttft"][own]).all()
        is_doubt = len(graded) and (none_was_read or (graded["outcome"] <= Outcome.FALLBACK).any())
        text = (
            f"no answer was recognised in {len(unread)} of the streams of {condition.loads[index].name}, "
            f"so their events were scored as plain text: {_HOW_TO_READ}"
        )
        yield bool(is_doubt), Remark(kind="stream_unread", text=text, condition=condition.name)
