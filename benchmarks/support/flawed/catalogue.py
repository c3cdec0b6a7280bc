"""Each flaw, and the shortest timeline that is known to show it."""

from dataclasses import dataclass
from typing import Any

Timeline = list[dict[str, Any]]


@dataclass(frozen=True)
class Flaw:
    name: str
    timeline: Timeline
    window_seconds: float | None = None  # In which the last fault must begin, if the moment matters.

    @property
    def system(self) -> str:
        return self.name.partition("-")[0]

    @property
    def faults_needed(self) -> int:
        return len(self.timeline)


def fault(kind: str, at: float, lasts: float, **keys: object) -> dict[str, Any]:
    return {"at": f"{at}s", "for": f"{lasts}s", "fault": kind, **keys}


PLAIN_OUTAGE = [fault("outage", 2, 3)]
FLAWS = {
    flaw.name: flaw
    for flaw in [
        Flaw("gateway-1", [fault("http", 2, 2.5, service="primary", cut_after="20B")]),
        Flaw("gateway-2", [fault("outage", 2, 1.2), fault("outage", 4.2, 1.2)], window_seconds=1.0),
        Flaw("gateway-3", [fault("http", 2, 1, service="primary", status=429)]),
        Flaw("gateway-4", [fault("outage", 2, 3), fault("kill", 3, 1.5, service="standby")]),
        Flaw("rag-1", [fault("outage", 2, 2), fault("kill", 4.2, 1.2, service="cache")]),
        Flaw("rag-2", [fault("kill", 2, 0.5, service="index")]),
        Flaw("rag-3", [fault("outage", 2, 3.5), fault("kill", 2.2, 0.3, service="app")]),
        Flaw("rag-4", [fault("clock", 2, 1)]),
        Flaw(
            "queue-1",
            [fault("outage", 1, 1.5), fault("kill", 3.5, 0.5, service="store")],
            window_seconds=1.2,
        ),
        Flaw("queue-2", [fault("portal", 2, 1)]),
        Flaw("queue-3", [fault("kill", 4.95, 0.5, service="outbox")], window_seconds=0.7),
        Flaw(
            "queue-4",
            [
                fault("http", 2, 1.5, service="store", cut_after="5B"),
                fault("kill", 3, 0.5, service="store"),
            ],
        ),
    ]
}
