"""A cellular radio's timers. Carriers set their own, so each can be changed."""

from typing import Annotated, Literal

from pydantic import Field

from testbed.spec.base import Model
from testbed.spec.harder import Harder
from testbed.spec.quantities import ByteCount, Duration, typed
from testbed.spec.suggest import unknown

# From attdevsupport/VideoOptimzer, b826417, i997.conf and lte.conf. `low_bytes` is the smaller of its two
# buffer thresholds, which we apply to each packet.
_TIMERS: dict[str, dict[str, object]] = {
    "3g": {"wake": "2s", "tail": "4s", "low_wake": "1.5s", "low_tail": "10s", "low_bytes": 475},
    "lte": {"wake": "260ms", "tail": "10.12s"},
}


class _Radio(Model):
    kind: Literal["3g", "lte"] = Field(description="Chooses the timers")
    wake: Annotated[Duration, Harder.HIGHER] = Field(
        0, description="From idle to active. Default: its kind's"
    )
    tail: Duration = Field(0, description="Active for this long after the last packet. Default: its kind's")
    low_wake: Annotated[Duration, Harder.HIGHER] = Field(
        0, description="From 3G's shared channel to active. Default: its kind's"
    )
    low_tail: Duration = Field(
        0, description="On the shared channel for this long after `tail`. Default: its kind's"
    )
    low_bytes: ByteCount = Field(
        0,
        description="The shared channel carries packets up to this size without waking, at the link's "
        "usual rate. Default: its kind's",
    )


def _with_default_timers(value: object) -> object:
    given = value if isinstance(value, dict) else {"kind": value}
    kind = str(given.get("kind")).lower()
    if kind not in _TIMERS:
        raise ValueError(unknown("radio", given.get("kind", ""), _TIMERS))
    return _TIMERS[kind] | given | {"kind": kind}


Radio = Annotated[_Radio, typed(_with_default_timers, str | _Radio)]
