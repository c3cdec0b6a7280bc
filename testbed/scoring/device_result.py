"""What a result says of sites and of the ARM check."""

from typing import Literal

from pydantic import BaseModel

from testbed.scoring.remark import Prose


class SiteResult(BaseModel):
    group: str
    hardware: str | None  # The plan's label.
    memory: int | None = None  # This and the next four are as the rig read them back.
    cores: int | None = None
    slowdown: float | None = None
    methods: dict[str, str] = {}
    emulated: bool = False
    metrics: dict[str, float | None]


class ArmCheckResult(BaseModel):
    status: Literal["ran", "failed", "unproven", "missing", "skipped"]
    arch: str
    summary: Prose
    requests: int = 0
    compared: int = 0  # Requests that both builds answered by the normal path.
    matching: int = 0
    methods: dict[str, str] = {}
