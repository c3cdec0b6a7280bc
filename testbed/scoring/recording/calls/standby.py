"""Under `fallback: {service: NAME}`, finds the requests that NAME served."""

from dataclasses import dataclass

import numpy as np

from testbed.faults.occurrence import breaking_or_all
from testbed.plan import Condition
from testbed.scoring.outcomes import Outcome
from testbed.scoring.recording.calls.attribution import Calls, Caused
from testbed.scoring.recording.calls.edges import Flags
from testbed.scoring.recording.calls.in_flight import SLACK
from testbed.scoring.recording.calls.matching import Matcher
from testbed.scoring.recording.calls.rivals import Rivals, is_answered
from testbed.scoring.recording.requests import Requests
from testbed.scoring.recording.tables import Table


@dataclass(frozen=True)
class UnmarkedFallbacks:
    services: list[str]
    uncertain: int  # Calls that any of several requests may have made.


def infer_fallbacks(condition: Condition, requests: Requests, calls: Calls) -> UnmarkedFallbacks:
    """Changes the requests' outcomes in place."""
    table, uncertain = requests.table, 0
    is_unmarked = np.isin(table["outcome"], (Outcome.OK, Outcome.WRONG)) & ~table["marked"]
    standbys = {key for name in condition.standbys for key in condition.services_named(name)}
    calm_until = min((fault.start for fault in breaking_or_all(condition.faults)), default=np.inf)
    for name in condition.standbys:
        loads = [i for i, load in enumerate(condition.loads) if any(m.service == name for m in load.fallback)]
        is_eligible = is_unmarked & np.isin(table["load"], loads)
        for caused in calls.edges:
            if caused.edge.service in condition.services_named(name):
                alike = (each for each in calls.edges if each.edge.caller == caused.edge.caller)
                others = [each for each in alike if each.edge.service not in standbys]
                uncertain += _credit(caused, Rivals(others, table, calm_until), table, is_eligible)
        table["standby_in_doubt"] |= is_eligible & (requests.at + table["latency"] > calls.watched_until)
    if condition.standbys:
        table["standby_in_doubt"] &= ~table["by_standby"]
        # `marked` stays false: nothing told the user, so a wrong one is still a silent failure.
        table["outcome"][table["by_standby"] & (table["outcome"] == Outcome.OK)] = Outcome.FALLBACK
        table["normal"][table["by_standby"]] = False
    return UnmarkedFallbacks(condition.standbys, uncertain)


def _credit(caused: Caused, rivals: Rivals, table: Table, is_eligible: Flags) -> int:
    calls, routine = caused.calls, rivals.routine(caused)
    has_served = is_answered(calls) & ~routine.calls
    credited = "standby_in_doubt" if routine.is_unclear else "by_standby"

    def is_excluded(request: int, end: float) -> bool:
        return request >= 0 and (routine.answered[request] or rivals.outlasted(request, end))

    is_traced = caused.in_flight.traced(calls) >= 0
    traced, ends = caused.owners[has_served & is_traced], calls["end"][has_served & is_traced]
    in_time = ends <= table["at"][traced] + table["latency"][traced] + SLACK
    in_time &= ~np.array(list(map(is_excluded, traced.tolist(), ends.tolist())), bool)
    table[credited][traced[in_time & is_eligible[traced]]] = True

    matcher, rest = Matcher(caused, is_excluded), has_served & ~is_traced
    for column, chosen in ((credited, ~caused.in_doubt), ("standby_in_doubt", caused.in_doubt)):
        served = np.array(matcher.match(calls[rest & chosen]), np.intp)
        table[column][served[served >= 0]] |= is_eligible[served[served >= 0]]
    return matcher.uncertain
