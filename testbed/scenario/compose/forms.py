"""Brings each of Compose's spellings of a key to one form that can be merged, with absolute paths."""

import os
import posixpath
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from testbed.errors import InputError
from testbed.scenario.compose.spec import Spec, remove
from testbed.scenario.variables import Variables
from testbed.spec.base import Location, Problem, as_text, joined
from testbed.spec.document import RESET, Document
from testbed.spec.services import short_volume

REMOTE_CONTEXT = re.compile(r"[a-z][a-z+-]*://|git@|github\.com/")
_LISTS = (
    *("aliases", "cap_add", "cap_drop", "expose", "group_add", "links", "ports", "profiles"),
    *("security_opt", "volumes_from"),
)
Entry = Callable[[Any], tuple[str, Any]]


def mapping(value: object, *location: str | int) -> dict[str, Any]:
    if value is not None and not isinstance(value, dict):
        raise Problem(f"expected keys and values, not {str(value)[:60]!r}", *location)
    return value or {}


def items(value: object) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def text(value: object, *location: str | int) -> str:
    value = as_text(value)
    if not isinstance(value, str) or "\0" in value:
        raise Problem(f"expected text, not {str(value)[:60]!r}", *location)
    return value


def path_in(folder: Path, path: object, *location: str | int) -> str:
    return os.path.normpath(joined(folder, text(path, *location)))


def read_spec(document: Document, at: Location, folder: Path, variables: Variables, *, raw: bool) -> Spec:
    """The service at `at`. `raw` is for a Compose file, whose variables are yet to be filled in."""
    spec = Spec(str(at[-1]), variables, places={(): document.source})
    spec.places |= {key[len(at) :]: place for key, place in document.places.items() if key[: len(at)] == at}
    data = document.data
    for key in at:
        data = data[key]
    try:
        data = {key: value for key, value in mapping(data).items() if not key.startswith("x-")}
        for location, tag in document.tags.items():
            if location[: len(at)] == at and location != at:
                spec.replaces.append(location[len(at) :])
                if tag == RESET:
                    remove(data, location[len(at) :])
        if raw:
            variables.unset.clear()
            data = variables.substitute(data)
            spec.unset = [
                name for at, names in variables.unset.items() if at[0] != "labels" for name in names
            ]
        else:
            spec.replaces += [(key,) for key, value in data.items() if value is None]
        spec.data = {key: value for key, value in data.items() if value is not None}
        _Forms(spec, folder, imported=raw).unify()
    except Problem as problem:
        raise InputError(spec.say(problem.location, str(problem))) from problem
    return spec


class _Forms:
    def __init__(self, spec: Spec, folder: Path, *, imported: bool) -> None:
        self._spec, self._folder, self._imported = spec, folder, imported

    def unify(self) -> None:
        data = self._spec.data
        entries: dict[str, Entry] = {
            "environment": _pair,
            "sysctls": _pair,
            "extra_hosts": _host,
            "tmpfs": _tmpfs,
            "networks": lambda name: (text(name), None),
            "depends_on": lambda name: (text(name), {}),
            "volumes": self._volume,
            "env_file": self._env_file,
            "secrets": lambda item: _granted(item, "/run/secrets"),
            "configs": lambda item: _granted(item, "/"),
        }
        for key, entry in entries.items():
            if key in data:
                data[key] = self._keyed(data[key], entry, key)
        for key in _LISTS:
            if key in data:
                data[key] = items(data[key])
        if "build" in data:
            data["build"] = self._build(data["build"])

    def _keyed(self, value: object, entry: Entry, *location: str) -> dict[str, Any]:
        if isinstance(value, dict) and location[0] not in ("volumes", "env_file", "secrets", "configs"):
            # Compose hands a service 1.1 where its file says 1.10.
            numbers = {name: f"{item:.15g}" for name, item in value.items() if isinstance(item, float)}
            return value | numbers if self._imported else value
        keyed, places = {}, self._spec.places
        for index, item in enumerate(items(value)):
            try:
                name, keyed[name] = entry(item)
            except Problem as problem:
                raise Problem(str(problem), *location, index, *problem.location) from problem
            if (*location, index) in places:
                places[(*location, name)] = places[(*location, index)]
        return keyed

    def _build(self, value: object) -> dict[str, Any]:
        build = dict(value) if isinstance(value, dict) else {"context": value}
        if "context" not in build:
            build["x-default-context"] = str(self._folder)
        elif not REMOTE_CONTEXT.match(text(build["context"], "build", "context")):
            build["context"] = path_in(self._folder, build["context"])
        if "args" in build:
            build["args"] = self._keyed(build["args"], _pair, "build", "args")
        return build

    def _env_file(self, item: object) -> tuple[str, Any]:
        entry = item if isinstance(item, dict) else {"path": item}
        return path_in(self._folder, entry.get("path")), entry

    def _volume(self, item: object) -> tuple[str, Any]:
        volume = dict(item) if isinstance(item, dict) else short_volume(text(item))
        if "target" not in volume:
            raise Problem("the key 'target' is missing")
        if volume.get("type") == "bind":
            volume["source"] = path_in(self._folder, volume.get("source"), "source")
        elif volume.get("source") is not None:
            volume["source"] = text(volume["source"], "source")
        target = posixpath.normpath(text(volume["target"], "target"))
        if self._imported:
            target = posixpath.join("/", target)
        # Each key is given, so that a later mount on the same target leaves nothing of this one.
        whole = {"type": "volume", "source": None, "read_only": False, "volume": None, "tmpfs": None}
        return target, whole | volume | {"target": target, "x-imported": self._imported}


def _pair(item: object) -> tuple[str, str | None]:
    if isinstance(item, dict):
        raise Problem("in a list, write NAME=value")
    name, equals, value = text(item).partition("=")
    return name, value if equals else None


def _host(item: object) -> tuple[str, str]:
    name, _, address = text(item).partition("=" if "=" in text(item) else ":")
    return name, address


def _tmpfs(item: object) -> tuple[str, str]:
    path, _, options = text(item).partition(":")
    return path, options


def _granted(item: object, folder: str) -> tuple[str, str]:
    """Where a secret or a config goes, and its name."""
    grant = item if isinstance(item, dict) else {"source": item}
    source = text(grant.get("source"), "source")
    return posixpath.join(folder, text(grant.get("target") or source, "target")), source
