"""`--profile` and `severe.profile` outrank the presets named for the uplink and the device."""

from pathlib import Path

from testbed.scenario.compose.spec import find, remove
from testbed.scenario.overrides import set_value
from testbed.scenario.schema import Scenario
from testbed.spec.base import Problem, resolved
from testbed.spec.document import Document
from testbed.spec.hardware import is_profile_file
from testbed.spec.links import Shape
from testbed.spec.profile import Profile, read_profile
from testbed.spec.topology import DEVICE, UPLINK

_HARDWARE = ("sites", DEVICE, "hardware")


def _has_link(profile: Profile) -> bool:
    return profile.intermittent or dict(profile.link) != dict(Shape())


def anchored(text: str, folder: Path = Path()) -> str:
    """A path in the flag counts from the working folder, not from the scenario's."""
    return resolved(text, folder) if is_profile_file(text) else text


def apply_profile(document: Document, text: str) -> None:
    text = anchored(text)
    set_value(document, ["profile"], text, "--profile")
    drop_outranked_presets(document, text, Path())


def drop_outranked_presets(document: Document, text: str, folder: Path) -> None:
    try:
        profile = read_profile(text, folder)
    except ValueError as error:
        raise Problem(str(error), "profile") from error
    if _has_link(profile):
        remove(document.data, ("links", UPLINK, "profile"))
    if profile.hardware is not None and profile.hardware.preset is not None:
        is_phrase = isinstance(find(document.data, *_HARDWARE), str)
        remove(document.data, _HARDWARE if is_phrase else (*_HARDWARE, "preset"))


def profile_notes(scenario: Scenario, profile: Profile) -> list[str]:
    """Names the keys that still stand over the flag."""
    keys = []
    if _has_link(profile) and (link := scenario.links.get(UPLINK)):
        keys += [f"links.{UPLINK}.{key}" for key in [*link.given(), *(["profile"] if link.profile else [])]]
    if profile.hardware and (site := scenario.sites.get(DEVICE)) and (own := site.hardware):
        keys += [".".join((*_HARDWARE, key)) for key in [*own.given(), *(["preset"] if own.preset else [])]]
    return [f"These keys still apply over --profile: {', '.join(keys)}."] if keys else []
