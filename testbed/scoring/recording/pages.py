"""Tells when a reply is a page that one of the testbed's own faults made up, and so no answer."""

import math
from dataclasses import dataclass

from testbed.faults.base import Page
from testbed.grading.replies import Reply
from testbed.history.requests import RequestEvent, redirect_to
from testbed.plan import Condition
from testbed.scoring.outcomes import Judge, Judgement, Outcome
from testbed.scoring.spans import Span
from testbed.scoring.windows import span_of
from testbed.spec.load import Load

_SHORTEST_TELLING = 8  # A page with less text, such as `{}` or `ok`, may be anyone's.


@dataclass
class _Watched:
    page: Page
    text: str  # As it reads inside an answer.
    is_direct: bool  # The load itself asks the service whose replies are replaced.
    spans: list[Span]
    is_own: bool = False  # The system said the same before the fault.


class InjectedPages:
    """For one load. Requests come in the order in which they ended."""

    def __init__(self, condition: Condition, load: Load, judge: Judge) -> None:
        self._judge = judge
        asked = {name for url in load.urls()[-1:] for name in condition.services_at(url)}
        watched: dict[tuple[Page, bool], _Watched] = {}
        for fault in condition.faults:
            if page := fault.spec.page:
                is_direct = not asked.isdisjoint(condition.services_named(fault.spec.target))
                text = Reply({"body": page.body}).answer(None)  # type: ignore[typeddict-item]
                own = watched.setdefault((page, is_direct), _Watched(page, text, is_direct, []))
                own.spans.append(span_of(fault))
        self._watched = list(watched.values())

    def __bool__(self) -> bool:
        return bool(self._watched)

    def are_in(self, request: RequestEvent, judgement: Judgement) -> bool:
        began, ended = request["at"], request["at"] + request["latency"]
        for watched in self._watched:
            if not self._shows(watched, request, judgement):
                continue
            if ended < watched.spans[0][0]:
                watched.is_own = True
            elif any(start <= ended and began < end for start, end in watched.spans):
                if watched.is_direct or not watched.is_own:
                    return True
            elif not watched.is_own and (math.isnan(judgement.score) or judgement.outcome == Outcome.WRONG):
                return True  # A cache may have kept it, unless it is this row's right answer.
        return False

    def _shows(self, watched: _Watched, request: RequestEvent, judgement: Judgement) -> bool:
        if watched.page.location is not None:
            return redirect_to(watched.page.status or 0, watched.page.location) in request.get(
                "redirects", ()
            )
        is_telling, page, body = len(watched.text) >= _SHORTEST_TELLING, watched.page, request.get("body", "")
        if body == page.body or (request.get("truncated") and page.body.startswith(body)):
            return is_telling or (watched.is_direct and page.status in (None, request["status"]))
        # A service may wrap it in an answer. A fallback may quote it, to say what went wrong.
        return is_telling and not judgement.marked and watched.text in self._judge.answer(request)
