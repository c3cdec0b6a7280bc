"""A deployment profile: the uplink and the device, with where each figure came from."""

from pathlib import Path
from typing import Any, Literal

from pydantic import Field, ValidationError, computed_field, model_validator

from testbed.spec.base import Model, resolved
from testbed.spec.context import TESTED_TAGS, tested_tags
from testbed.spec.document import LARGEST_FILE, read_text
from testbed.spec.hardware import Hardware, hardware_fields, hardware_of, is_profile_file
from testbed.spec.intermittency import JUDGEMENT, SOURCE
from testbed.spec.links import Shape, preset_shape
from testbed.spec.phrases import parse_phrase
from testbed.spec.presets import device_presets, link_presets

_DERIVED = ("tags", "$schema")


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

    @computed_field  # type: ignore[prop-decorator]
    @property
    def tags(self) -> list[str]:
        return tested_tags(self.link, self.intermittent, self.hardware)

    @model_validator(mode="before")
    @classmethod
    def _without_derived_keys(cls, data: Any) -> Any:
        """Tags follow from the figures, so that editing a saved profile cannot leave them untrue."""
        is_mapping = isinstance(data, dict)
        return {key: value for key, value in data.items() if key not in _DERIVED} if is_mapping else data

    @property
    def label(self) -> str | None:
        """The phrase, marked where a scenario's own keys have changed what it means."""
        if self.phrase is None:
            return None
        try:
            is_as_said = _figures(profile_of_phrase(self.phrase)) == _figures(self)
        except ValueError:
            is_as_said = False
        return self.phrase if is_as_said else f"{self.phrase} (adjusted)"


def _figures(profile: Profile) -> tuple[object, ...]:
    hardware = profile.hardware and profile.hardware.model_dump(
        include={"preset", "memory", "cores", "slowdown", "arch"}
    )
    return profile.link.model_dump(), profile.intermittent, hardware


def profile_schema() -> dict[str, Any]:
    schema = Profile.model_json_schema(mode="serialization")
    del schema["required"]  # Only `tags`, which a profile written by hand need not have.
    tags = {"type": "array", "items": {"enum": list(TESTED_TAGS)}, "readOnly": True}
    schema["properties"] |= {"tags": tags, "$schema": {"type": "string"}}
    description = "A deployment profile. Numbers are in seconds, bytes, bits a second and fractions."
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema, "description": description}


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
    if not is_profile_file(text):
        return profile_of_phrase(text)
    path = Path(resolved(text, folder))
    try:
        profile = Profile.model_validate_json(read_text(path, LARGEST_FILE))
    except ValidationError as error:
        first = error.errors()[0]
        cause = ": ".join(filter(None, [".".join(map(str, first["loc"])), first["msg"]]))
        raise ValueError(f"{path} is no profile: {cause}") from error
    if (trace := profile.link.trace) is None:
        return profile
    # Its traces are found from its own folder, so that a recording can be carried to another machine.
    files = {way: resolved(file, path.parent) for way in ("down", "up") if (file := getattr(trace, way))}
    link = profile.link.model_copy(update={"trace": trace.model_copy(update=files)})
    return profile.model_copy(update={"link": link})


def preset_profiles() -> dict[str, list[Profile]]:
    kinds = {"links": link_presets(), "devices": device_presets()}
    return {
        kind: [profile_of_phrase(p.words[0]) for p in presets.values()] for kind, presets in kinds.items()
    }
