"""Hides secrets in a condition's events, and says so where that changes how a request is judged."""

from collections.abc import Iterable, Iterator
from typing import Any

from testbed.history.events import RemarkEvent
from testbed.history.secrets import Secrets
from testbed.plan import Condition
from testbed.scoring.outcomes import Judge


def hidden_events(events: Iterable[Any], secrets: Secrets, condition: Condition) -> Iterator[Any]:
    # One for each side, since a judge remembers what each row expects.
    judges = {load.name: (Judge(load), Judge(load)) for load in condition.loads}
    blamed: set[str] = set()
    t = 0.0
    for event in events:
        hidden = secrets.hide_in_event(event)
        yield hidden
        t = event.get("t", t)
        if event["type"] != "request" or event["at"] < 0 or hidden == event:
            continue
        real, saved = judges[event["load"]]
        # As text, since an unscored answer's NaN equals nothing.
        if repr(real(event)) == repr(saved(hidden)):
            continue
        names = secrets.hide_text.names_in([event.get(key) for key in ("body", "headers", "fields")])
        if not names <= blamed:
            blamed |= names
            detail = (
                f"hiding the value of {' or '.join(sorted(names))} changed how a reply is judged; "
                "if it is no secret, write the value itself in a rule's `equals`, which keeps it"
            )
            yield RemarkEvent(type="doubt", t=t, kind="secret_in_reply", detail=detail)
