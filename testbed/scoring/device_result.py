"""What a result says of sites and of the ARM check."""

from typing import Literal

from pydantic import BaseModel

from testbed.scoring.remark import Prose
from testbed.spec.work import Work


class EnergyEstimate(BaseModel):
    """Mean watts under the run's load, estimated from published figures and never measured."""

    estimate: Literal[True] = True
    watts: float
    idle_watts: float
    cpu_watts: float
    radio_watts: float | None  # None where the uplink has no `radio`.
    battery_hours: float | None


class TokenRate(BaseModel):
    """Tokens a second, and the range in which the real board's rate is likely to lie."""

    value: float
    low: float
    high: float


class LanguageModelResult(BaseModel):
    """The calls to one model under the load. Its rates include any crowding or heat."""

    service: str
    model: Prose
    calls: int
    late_calls: int  # Those that the host answered later than the board would have.
    prompt_tokens: int
    cached_tokens: int
    new_tokens: int
    reading_rate: TokenRate | None
    writing_rate: TokenRate | None
    fitted: bool  # To published timings of this board. Otherwise the rates are reasoned.


class ServiceResult(BaseModel):
    """What one service ran under the load, where the site's speed comes from a board."""

    work: Work
    is_declared: bool  # By its `work` key. Otherwise it was found from its code.
    runtime: str | None
    slowdown: float | None  # Time of the board's cores over the host's CPU time.
    model_share: float  # The part of its time on the board that was not general code.


class SiteResult(BaseModel):
    group: str
    hardware: str | None  # The plan's label.
    memory: int | None = None  # This and the next four are as the rig read them back.
    cores: int | None = None
    slowdown: float | None = None
    methods: dict[str, str] = {}
    emulated: bool = False
    reserved: int = 0  # The part of `memory` that was kept for the operating system.
    achieved_slowdown: float | None = None  # Busy time over CPU time, under the load and not when hot.
    slowdown_range: tuple[float, float] | None = None  # What general code and inference would call for.
    host_speed: float | None = None  # Under the load, over what it was when calibrated.
    host_shortfall: float | None = None  # Its work took this many times the board's time: the host is slower.
    services: dict[str, ServiceResult] = {}
    peak_anonymous: int | None = None  # The most at any sample, as is the next.
    peak_mapped: int | None = None
    major_faults: int | None = None  # Under the load.
    energy: EnergyEstimate | None = None
    language_models: list[LanguageModelResult] = []
    metrics: dict[str, float | None]


class ArmCheckResult(BaseModel):
    status: Literal["ran", "failed", "unproven", "missing", "skipped"]
    arch: str
    summary: Prose
    requests: int = 0
    compared: int = 0  # Requests that both builds answered by the normal path.
    matching: int = 0
    methods: dict[str, str] = {}
