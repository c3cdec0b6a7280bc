"""How far rates and percentiles may lie from what a much longer run would show."""

from testbed.scoring.recording import Table


def intervals(requests: Table) -> dict[str, tuple[float, float | None]]:
    return {}
