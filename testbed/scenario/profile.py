"""A deployment profile: the uplink and the device, with where each figure came from."""

from pathlib import Path
from typing import Literal

from pydantic import Field, ValidationError

from testbed.scenario.base import Model
from testbed.scenario.document import LARGEST_FILE, read_text
from testbed.scenario.hardware import Hardware, hardware_fields, hardware_of
from testbed.scenario.intermittency import JUDGEMENT, SOURCE
from testbed.scenario.links import Shape, preset_shape
from testbed.scenario.phrases import parse_phrase
from testbed.scenario.presets import device_presets, link_presets


class Source(Model):
    subject: str
    source: str
    judgement: str | None = None


class Profile(Model):
    format: Literal[1] = 1
    phrase: str | None = None
    link_label: str = "unshaped"
    link: Shape = Shape()
    intermittent: bool = False
    hardware: Hardware | None = None
    sources: list[Source] = Field([], description="Where the figures came from")


def profile_of_phrase(text: str) -> Profile:
    phrase = parse_phrase(text)
    presets = [link_presets()[phrase.link]] if phrase.link else []
    label = presets[0].label if presets else "unshaped"
    presets += [device_presets()[phrase.device]] if phrase.device else []
    sources = [Source(subject=p.label, source=p.source, judgement=p.judgement) for p in presets]
    if phrase.intermittent:
        sources.append(Source(subject="intermittent", source=SOURCE, judgement=JUDGEMENT))
    return Profile(
        phrase=text,
        link_label=label,
        link=preset_shape(phrase.link),
        intermittent=phrase.intermittent,
        hardware=hardware_of(hardware_fields(phrase)) if phrase.has_hardware else None,
        sources=sources,
    )


def read_profile(text: str | None, folder: Path) -> Profile:
    """The profile that a phrase, or the path of a saved one, names."""
    if text is None:
        return Profile()
    if not text.lower().endswith(".json"):
        return profile_of_phrase(text)
    path = folder / text
    try:
        return Profile.model_validate_json(read_text(path, LARGEST_FILE))
    except ValidationError as error:
        first = error.errors()[0]
        raise ValueError(
            f"{path} is no profile: {'.'.join(map(str, first['loc']))} {first['msg']}"
        ) from error


def preset_profiles() -> dict[str, list[Profile]]:
    kinds = {"links": link_presets(), "devices": device_presets()}
    return {
        kind: [profile_of_phrase(p.words[0]) for p in presets.values()] for kind, presets in kinds.items()
    }
