"""What is kept of each streamed reply, and what only all of a load's streams together can show."""

from enum import IntEnum

import numpy as np

from testbed.history.requests import RequestEvent
from testbed.scoring.outcomes import Outcome
from testbed.scoring.recording.tables import Table

CUT_OFF = "the stream closed without the ending that the load's other streams had"
_FEWEST_PIECES = 3  # Fewer may come together by chance.
_PIECES_IN_A_CLUMP = 3
_BLINK = 0.05


class Ending(IntEnum):
    """A history's `finish`."""

    NONE = 0
    UNANNOUNCED = 1
    UNREAD = 2
    STOP = 3
    LENGTH = 4
    FILTERED = 5


_ENDINGS = {ending.name.lower(): ending for ending in Ending}
StreamRow = tuple[bool, float, int, float, float, bool, int]
NO_STREAM: StreamRow = (False, float("nan"), 0, 0.0, 0.0, False, 0)


def stream_row(request: RequestEvent, has_answer_path: bool) -> StreamRow:
    """The columns from `streamed` on."""
    ending = _ENDINGS.get(request.get("finish", "none"), Ending.STOP)
    if ending is Ending.UNREAD and has_answer_path and len(request.get("events", ())) == 1:
        ending = Ending.NONE  # `answer` pointed it out.
    if "ttft" not in request:
        return (*NO_STREAM[:-1], ending)
    ttft, lasted, tokens = request["ttft"], request.get("streamed_for", 0.0), request.get("tokens", 0)
    later_tokens = max(tokens - request.get("first_tokens", 1), 0)  # The first start the clock.
    pieces = request.get("pieces", tokens if lasted else 1)
    # What was held back still takes a moment to cross a link, and comes in packets of several pieces.
    is_clumped = pieces >= _PIECES_IN_A_CLUMP * request.get("arrivals", pieces)
    is_brief = request.get("arrivals") == 1 or lasted < (ttft / 2 if is_clumped else min(_BLINK, ttft / 20))
    at_once = is_brief and pieces >= _FEWEST_PIECES and request["end"] != "timeout"
    return True, ttft, later_tokens, lasted, request.get("stall", 0.0), at_once, ending


def settle_streams(table: Table, chats: list[int]) -> int:
    """Changes rows in place, and says how many streams it found to be cut off.

    A load that is seen to stream was also waiting for a stream where nothing came. And an app that is seen
    to announce the end of its answers did not finish those that it left unannounced.
    """
    loads, endings = table["load"], table["ending"]
    table["streamed"] = np.isin(loads, [*chats, *np.unique(loads[table["streamed"]])])
    is_cut = (endings == Ending.UNANNOUNCED) & table["normal"]
    is_cut &= np.isin(loads, np.unique(loads[(endings >= Ending.STOP) & table["normal"]]))
    table["outcome"][is_cut] = Outcome.ERROR
    table["normal"][is_cut] = False
    table["errors"][is_cut] = table["words"][is_cut]
    table["score"][is_cut] *= 0  # NaN stays NaN.
    return int(is_cut.sum())
