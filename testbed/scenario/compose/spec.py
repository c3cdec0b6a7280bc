"""One service as files describe it, with the place of each key, and how one description goes over another."""

from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any

from testbed.scenario.variables import Variables
from testbed.spec.base import Location

_NEVER_JOINED = ("command", "entrypoint", "test")


@dataclass
class Spec:
    name: str
    variables: Variables
    data: dict[str, Any] = field(default_factory=dict)
    places: dict[Location, str] = field(default_factory=dict)
    replaces: list[Location] = field(default_factory=list)  # What it takes out of the one under it.
    unset: list[str] = field(default_factory=list)

    def say(self, location: Location, message: str) -> str:
        """`message` at the deepest part of `location` that a file has."""
        while location and location not in self.places:
            location = location[:-1]
        key = ".".join(map(str, ("services", self.name, *location)))
        return f"{self.places[location]}: {key}: {message}"

    def over(self, base: "Spec | None") -> "Spec":
        if base is None:
            return self
        data = deepcopy(base.data)
        for location in self.replaces:
            remove(data, location)
        places = base.places | self.places
        return Spec(
            self.name,
            base.variables,
            _joined(data, self.data),
            places,
            self.replaces,
            base.unset + self.unset,
        )


def remove(data: Any, location: Location) -> None:
    holder = find(data, *location[:-1])
    if isinstance(holder, dict):
        holder.pop(location[-1], None)


def find(data: Any, *location: str | int) -> Any:
    for key in location:
        data = data.get(key) if isinstance(data, dict) else None
    return data


def is_on(value: object) -> bool:
    """A switch that came from a variable is text."""
    return bool(value) and str(value).lower() not in ("false", "no", "off", "n", "0")


def _joined(base: Any, over: Any, key: str = "") -> Any:
    if isinstance(base, dict) and isinstance(over, dict):
        return base | {name: _joined(base.get(name), value, name) for name, value in over.items()}
    if isinstance(base, list) and isinstance(over, list) and key not in _NEVER_JOINED:
        return base + [item for item in over if item not in base]
    return over
