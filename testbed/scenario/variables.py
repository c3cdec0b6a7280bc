"""`${VAR}` substitution, by Compose's rules."""

import re
from collections.abc import Mapping
from typing import Any

from testbed.scenario.base import Location, Problem

# A bare `$NAME` is left alone: `$.answer` and regular expressions hold dollars too.
_REFERENCE = re.compile(r"\$\$|\$\{([A-Za-z_]\w*)(?:(:?[-?+])((?:[^{}]|\{[^{}]*\})*))?\}|\$\{")


class Variables:
    def __init__(self, environment: Mapping[str, str]) -> None:
        self._environment = environment
        self.used: dict[str, str] = {}

    def substitute(self, data: Any, location: Location = ()) -> Any:
        if isinstance(data, dict):
            return {key: self.substitute(value, (*location, key)) for key, value in data.items()}
        if isinstance(data, list):
            return [self.substitute(value, (*location, i)) for i, value in enumerate(data)]
        if isinstance(data, str):
            return _REFERENCE.sub(lambda match: self._value(match, location), data)
        return data

    def _value(self, match: re.Match[str], location: Location) -> str:
        name, operator, argument = match.groups()
        if match[0] == "$$":
            return "$"
        if name is None:
            raise Problem("write a variable as ${NAME} or ${NAME:-default}, and a dollar as $$", *location)
        value = self._environment.get(name)
        if value == "" and (operator or "").startswith(":"):
            value = None
        action = (operator or "?")[-1]
        if action == "+":
            return "" if value is None else str(self.substitute(argument, location))
        if value is not None:
            self.used[name] = value
            return value
        if action == "-":
            return str(self.substitute(argument, location))
        hint = argument or f"set it, or write ${{{name}:-default}}"
        raise Problem(f"the variable {name} is not set: {hint}", *location)
