"""What an import has to say: keys that it refuses, and notes on what a run does differently."""

from dataclasses import dataclass, field

from testbed.scenario.compose.spec import Spec
from testbed.spec.base import Location


@dataclass(frozen=True)
class Refusal:
    service: str
    drop: Location  # What the scenario can set to null to go on. Empty for the whole service.
    reason: str
    message: str


@dataclass
class Findings:
    refusals: list[Refusal] = field(default_factory=list)
    published: list[str] = field(default_factory=list)  # The services that have `ports`.
    inactive: list[str] = field(default_factory=list)  # Those whose profiles are off.
    _subjects: dict[str, list[str]] = field(default_factory=dict)

    def refuse(self, spec: Spec, location: Location, reason: str, drop: Location | None = None) -> None:
        drop = location if drop is None else drop
        way_out = f"To run without it, put `{dropping(('services', spec.name, *drop))}` in the scenario"
        message = spec.say(location, f"cannot be honoured: {reason}. {way_out}")
        self.refusals.append(Refusal(spec.name, drop, reason, message))

    def note(self, sentence: str, subject: str) -> None:
        """A sentence is said once, with all its subjects at its `{}`."""
        self._subjects.setdefault(sentence, []).append(subject)

    @property
    def notes(self) -> list[str]:
        return [
            sentence.replace("{}", ", ".join(dict.fromkeys(subjects)), 1)
            for sentence, subjects in self._subjects.items()
        ]


def dropping(location: Location) -> str:
    """The YAML that sets `location` to null."""
    return ": {".join(map(str, location)) + ": null" + "}" * (len(location) - 1)
