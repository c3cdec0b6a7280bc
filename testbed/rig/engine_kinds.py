"""Which of the engines that speak Docker's API this is."""

from functools import cache
from typing import Any


@cache
def is_podman(api: Any) -> bool:
    return any("Podman" in part["Name"] for part in api.version().get("Components") or [])


@cache
def has_containerd_store(api: Any) -> bool:
    return ["driver-type", "io.containerd.snapshotter.v1"] in (api.info().get("DriverStatus") or [])
