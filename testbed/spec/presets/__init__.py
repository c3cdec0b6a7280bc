"""The link and device presets, read from the data files beside this one."""

from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any

import yaml


@dataclass(frozen=True)
class Preset:
    name: str
    label: str
    words: list[str]
    values: dict[str, Any]
    source: str
    judgement: str | None


def _read(file: str, key: str) -> dict[str, Preset]:
    entries = yaml.safe_load(files(__name__).joinpath(file).read_text(encoding="utf-8"))
    return {
        name: Preset(
            name, entry["label"], entry["words"], entry[key], entry["source"], entry.get("judgement")
        )
        for name, entry in entries.items()
    }


@cache
def link_presets() -> dict[str, Preset]:
    return _read("links.yaml", "shape")


@cache
def device_presets() -> dict[str, Preset]:
    return _read("devices.yaml", "hardware")
