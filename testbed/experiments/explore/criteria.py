"""The gates that schedules are held to, and how long a trial must last to judge them."""

import math
from collections.abc import Iterable
from functools import cache

from testbed.experiments.explore.trials import STARTS
from testbed.plan import Condition
from testbed.spec.gates import parse_gate
from testbed.spec.metrics import METRICS

RECOVERY = "recovery_time"
# One such event is a failure however busy the host was. Where several gates fail, the first is the cause.
FIRM = ("crashes", "oom_kills", "restarts", "lost_writes", "duplicate_writes", "silent_failure_rate")

_ANSWERS = "reply_rate >= 90%"
_LEAST_PATIENCE = 8.0  # Seconds that any system is given to recover or to catch up, before it is blamed.
_TO_SEE_IT = 2.0  # For a restart, and for enough requests to show how things stand.
_WATCHED = 0.4  # Of a trial follows its last fault.


class Criteria:
    def __init__(self, condition: Condition) -> None:
        self.duration = condition.duration
        self._patience = max(_LEAST_PATIENCE, math.ceil(condition.duration / 2))
        self._verifying = max((load.verify.within for load in condition.loads if load.verify), default=0)
        self._slowest_recovery = 0.0
        self.left_out = [gate.text for gate in condition.gates if gate.fault_name]
        own = [gate.text for gate in condition.gates if not gate.fault_name]
        self.are_default = not own
        writes = ["lost_writes == 0", "duplicate_writes == 0"] if self._verifying else []
        usual = ["crashes == 0", *writes, "silent_failure_rate == 0%", f"{RECOVERY} <= {self._patience:g}s"]
        self.gates = own or usual
        self.shortest_trial = condition.warmup + condition.duration + self._verifying

    def gates_for(self, has_faults: bool) -> list[str]:
        """A system that stops answering by itself would be blamed for not recovering from any fault."""
        metrics = {metric_of(gate) for gate in self.gates}
        is_unguarded = RECOVERY in metrics and metrics.isdisjoint(("success_rate", "reply_rate"))
        return [*self.gates, *([_ANSWERS] if is_unguarded and not has_faults else [])]

    def spoilt_by(self, gate: str) -> list[str]:
        """The gates that tell nothing more, of a system that fails this one with no fault."""
        if gate == STARTS:
            return [gate, *self.gates]
        return [gate, *(other for other in self.gates if gate == _ANSWERS and metric_of(other) == RECOVERY)]

    def learn(self, recovery: float) -> None:
        self._slowest_recovery = max(self._slowest_recovery, recovery)

    def time_to_search(self, clear: float) -> float:
        """The duration of a trial whose faults are over at `clear`."""
        watch = max(_WATCHED * self.duration, min(self._slowest_recovery, self._patience) + _TO_SEE_IT / 2)
        return self._at_least(clear + watch)

    def time_to_judge(self, clear: float, gate: str) -> float:
        """Long enough that what the gate still lacks at the end is more than late."""
        metric = metric_of(gate)
        if metric == RECOVERY:
            return self._at_least(clear + parse_gate(gate).value + _TO_SEE_IT)
        if metric in ("lost_writes", "sync_time"):
            return self._at_least(clear + max(self._patience - self._verifying, _WATCHED * self.duration))
        return self._at_least(clear + _WATCHED * self.duration)

    def _at_least(self, seconds: float) -> float:
        return self.duration if seconds <= self.duration else math.ceil(round(seconds * 2, 6)) / 2


@cache
def metric_of(gate: str) -> str:
    return gate if gate == STARTS else parse_gate(gate).metric


def is_firm(gate: str) -> bool:
    return metric_of(gate) in FIRM


def first_cause(gates: Iterable[str]) -> str:
    """A crash also loses writes, and a system that never recovers also misses its `success_rate`."""
    order = [STARTS, *FIRM, RECOVERY, *METRICS]
    return min(gates, key=lambda gate: order.index(metric_of(gate)))
