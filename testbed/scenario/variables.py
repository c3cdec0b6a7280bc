"""`${VAR}` substitution and files of variables, by Compose's rules."""

import re
from collections import ChainMap
from collections.abc import Mapping
from io import StringIO
from pathlib import Path
from typing import Any

from dotenv.parser import parse_stream

from testbed.errors import InputError
from testbed.spec.base import Location, Problem
from testbed.spec.document import DEEPEST_NESTING, LARGEST_FILE, MOST_TEXT, read_text

_DOLLAR = re.compile(r"\$(?:\$|\{|([A-Za-z_][A-Za-z0-9_]*))")
_BRACED = re.compile(r"([A-Za-z_][A-Za-z0-9_]*)(?:(:?[-?+])(.*))?", re.DOTALL)
_BRACE = re.compile(r"[{}]")
_SPELLING = "write a variable as ${NAME} or ${NAME:-default}, and a dollar as $$"


class Variables:
    """In a scenario a bare `$NAME` is left alone, since `$.answer` and regular expressions hold dollars
    too, and an unset variable is an error. In Compose's own files it is a variable, and empty if unset.
    """

    def __init__(self, environment: Mapping[str, str]) -> None:
        self._environment = environment
        self._as_compose = False
        self._inserted = 0
        self.used: dict[str, str] = {}
        self.unset: dict[Location, list[str]] = {}

    def as_compose(self, defaults: Mapping[str, str]) -> "Variables":
        """For one of Compose's files. What it uses is remembered here too."""
        inner = Variables(ChainMap(self._environment, defaults))  # type: ignore[arg-type]  # Only read.
        inner._as_compose, inner.used = True, self.used
        return inner

    def peek(self, name: str) -> str | None:
        """A value that reaches no service, and so is no secret."""
        return self._environment.get(name)

    def take(self, name: str) -> str | None:
        value = self._environment.get(name)
        if value is not None:
            self.used[name] = value
        return value

    def substitute(self, data: Any, location: Location = ()) -> Any:
        if isinstance(data, dict):
            return {key: self.substitute(value, (*location, key)) for key, value in data.items()}
        if isinstance(data, list):
            return [self.substitute(value, (*location, i)) for i, value in enumerate(data)]
        return self._expand(data, location, 0) if isinstance(data, str) else data

    def _expand(self, text: str, location: Location, depth: int) -> str:
        if depth > DEEPEST_NESTING:
            raise Problem(f"variables are nested deeper than {DEEPEST_NESTING} levels", *location)
        parts, done = [], 0
        while match := _DOLLAR.search(text, done):
            parts.append(text[done : match.start()])
            done = match.end()
            if match[0] == "$$":
                parts.append("$")
            elif match[1]:
                parts.append(self._value(match[1], location, depth) if self._as_compose else match[0])
            else:
                end = _closing_brace(text, done, location)
                parts.append(self._value(text[done:end], location, depth))
                done = end + 1
            self._inserted += len(parts[-1])
            if self._inserted > MOST_TEXT:
                raise Problem(f"variables expand to more than {MOST_TEXT // 2**20} MB", *location)
        return "".join([*parts, text[done:]])

    def _value(self, reference: str, location: Location, depth: int) -> str:
        match = _BRACED.fullmatch(reference)
        if match is None:
            raise Problem(_SPELLING, *location)
        name, operator, argument = match.groups("")
        value = self.peek(name)
        is_set = bool(value) if operator.startswith(":") else value is not None
        if operator.endswith("+"):
            return self._expand(argument, location, depth + 1) if is_set else ""
        if is_set:
            return str(self.take(name))
        if operator.endswith("-"):
            return self._expand(argument, location, depth + 1)
        if self._as_compose and not operator:
            self.unset.setdefault(location, []).append(name)
            return ""
        hint = argument or f"set it, or write ${{{name}:-default}}"
        raise Problem(f"the variable {name} is not set: {hint}", *location)


def _closing_brace(text: str, start: int, location: Location) -> int:
    depth = 1
    for brace in _BRACE.finditer(text, start):
        depth += 1 if brace[0] == "{" else -1
        if depth == 0:
            return brace.start()
    raise Problem(_SPELLING, *location)


def read_env_file(path: Path, variables: Variables) -> dict[str, str]:
    """A `.env` or an `env_file`. Its values may use `variables`, and the lines above them."""
    values: dict[str, str] = {}
    inner = variables.as_compose(values)
    for name, value, (text, line), is_broken in parse_stream(StringIO(read_text(path, LARGEST_FILE), None)):
        line += text[: len(text) - len(text.lstrip())].count("\n")
        if is_broken or (name is not None and not re.fullmatch(r"[\w.\[\]-]+", name)) or "\0" in text:
            # The line is not quoted, since it may hold a password.
            raise InputError(f"{path}:{line}: write each line as NAME=value, and close its quotes")
        if name is None:
            continue
        quote = text.partition("=")[2].lstrip()[:1]
        try:
            if value is None:
                value = variables.take(name)
            elif quote != "'":
                value = inner.substitute(value.replace(r"\$", "$$") if quote == '"' else value)
        except Problem as problem:
            raise InputError(f"{path}:{line}: {problem}") from problem
        if value is not None:
            values[name] = value
    return values


def read_dot_env(folder: Path, variables: Variables) -> dict[str, str]:
    path = folder / ".env"  # A virtual environment may have this name too.
    return read_env_file(path, variables) if path.is_file() else {}
