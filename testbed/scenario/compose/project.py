"""Reads a Compose project: its files, what they include, and what their services extend."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from testbed.errors import InputError
from testbed.scenario.compose.forms import items, mapping, path_in, read_spec, text
from testbed.scenario.compose.spec import Spec
from testbed.scenario.variables import Variables, read_dot_env, read_env_file
from testbed.spec.base import Location, Problem
from testbed.spec.document import OVERRIDE, RESET, Document, read_document
from testbed.spec.suggest import unknown

FILE_NAMES = ("compose.yaml", "compose.yml", "docker-compose.yml", "docker-compose.yaml")
MOST_FILES = 100
MOST_SERVICES = 500
DEEPEST_EXTENSION = 20
_DECLARED = ("volumes", "secrets", "configs")
_TOP_LEVEL = ("services", "include", "name", "version", "networks", "models", *_DECLARED)


def compose_file_in(folder: Path) -> Path | None:
    return next((folder / name for name in FILE_NAMES if (folder / name).is_file()), None)


def override_of(path: Path) -> Path | None:
    """The file that `docker compose up` would merge over this one."""
    found = (path.with_name(f"{path.stem}.override.{ending}") for ending in ("yml", "yaml"))
    return next((other for other in found if path.name in FILE_NAMES and other.is_file()), None)


@contextmanager
def located(document: Document, *at: str | int) -> Iterator[None]:
    try:
        yield
    except Problem as problem:
        raise document.error((*at, *problem.location), str(problem)) from problem


def existing_file(folder: Path, path: object) -> Path:
    found = Path(path_in(folder, path))
    if not found.is_file():
        raise Problem(f"there is no file {found}")
    return found


class Project:
    def __init__(self, left_out: Collection[str] = ()) -> None:
        self.services: dict[str, Spec] = {}
        self.declared: dict[str, dict[str, dict[str, Any]]] = {kind: {} for kind in _DECLARED}
        self.profiles: list[str] = []
        self.left_out = left_out
        self.names: list[str] = []  # With those that were left out, which are not even read.
        self._documents: dict[Path, Document] = {}
        self._including: list[Path] = []
        self._included: set[tuple[Path, ...]] = set()

    def read(self, paths: list[Path], variables: Variables) -> None:
        folder = paths[0].parent
        variables = variables.as_compose(read_dot_env(folder, variables))
        self.profiles = [name.strip() for name in (variables.peek("COMPOSE_PROFILES") or "").split(",")]
        self.services = self._merged(paths, folder, variables)
        if not self.names:
            raise InputError(f"{paths[0]}: this Compose file has no services")

    def _document(self, path: Path) -> Document:
        if path not in self._documents:
            if len(self._documents) >= MOST_FILES:
                raise InputError(f"{path}: a Compose project may have at most {MOST_FILES} files")
            document = self._documents[path] = read_document(path)
            with located(document):
                document.data = mapping(document.data)
                document.data["services"] = mapping(document.data.get("services"), "services")
                if len(document.data["services"]) > MOST_SERVICES:
                    raise Problem(f"a file may have at most {MOST_SERVICES} services", "services")
                for key in document.data:
                    if key not in _TOP_LEVEL and not key.startswith("x-"):
                        raise Problem(unknown("Compose key", key, _TOP_LEVEL), key)
        return self._documents[path]

    def _merged(self, paths: list[Path], folder: Path, variables: Variables) -> dict[str, Spec]:
        services: dict[str, Spec] = {}
        for path in paths:
            document = self._document(path)
            for index, entry in enumerate(items(document.data.get("include"))):
                with located(document, "include", index):
                    included = self._include(variables.substitute(entry), folder, variables)
                services |= {name: spec.over(services.get(name)) for name, spec in included.items()}
            for name in document.data["services"]:
                self.names.append(name)
                tag = document.tags.get(("services", name))
                if tag in (RESET, OVERRIDE):
                    services.pop(name, None)
                if tag != RESET and name not in self.left_out:
                    spec = self._extended(path, name, folder, variables, ())
                    services[name] = spec.over(services.get(name))
            for kind in _DECLARED:
                self._declare(document, kind, folder, variables)
        return services

    def _include(self, entry: object, folder: Path, variables: Variables) -> dict[str, Spec]:
        options = entry if isinstance(entry, dict) else {"path": entry}
        paths = [existing_file(folder, path) for path in items(options.get("path")) or [None]]
        if paths[0] in self._including:
            raise Problem(f"{paths[0]} includes itself")
        if tuple(paths) in self._included:
            return {}
        self._included.add(tuple(paths))
        own = Path(path_in(folder, options.get("project_directory") or str(paths[0].parent)))
        defaults = {} if options.get("env_file") else read_dot_env(own, variables)
        for path in items(options.get("env_file")):
            defaults |= read_env_file(existing_file(folder, path), variables)
        self._including.append(paths[0])
        services = self._merged(paths, own, variables.as_compose(defaults))
        self._including.pop()
        return services

    def _extended(
        self, path: Path, name: str, folder: Path, variables: Variables, chain: tuple[tuple[Path, str], ...]
    ) -> Spec:
        document = self._document(path)
        at: Location = ("services", name)
        spec = read_spec(document, at, folder, variables, raw=True)
        if (parent := spec.data.pop("extends", None)) is None:
            return spec
        with located(document, *at, "extends"):
            if (path, name) in chain or len(chain) >= DEEPEST_EXTENSION:
                raise Problem(f"goes round in a circle, or through over {DEEPEST_EXTENSION} services")
            chain = (*chain, (path, name))
            parent = parent if isinstance(parent, dict) else {"service": parent}
            if parent.get("file"):
                path = existing_file(folder, parent["file"])
                folder = path.parent
            other, known = text(parent.get("service"), "service"), self._document(path).data["services"]
            if other not in known:
                raise Problem(unknown("service", other, known), "service")
        return spec.over(self._extended(path, other, folder, variables, chain))

    def _declare(self, document: Document, kind: str, folder: Path, variables: Variables) -> None:
        with located(document, kind):
            for name, value in mapping(document.data.get(kind)).items():
                entry = variables.substitute(mapping(value, name), (name,))
                if entry.get("file"):
                    entry["file"] = path_in(folder, entry["file"], name, "file")
                self.declared[kind][name] = self.declared[kind].get(name, {}) | entry | {"x-from": variables}
