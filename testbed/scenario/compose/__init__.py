"""`compose`: a Compose project's services, with the scenario's own merged over them."""

from copy import deepcopy
from pathlib import Path
from typing import Any

from testbed.errors import InputError
from testbed.scenario.compose import keys, mounts, names, settings
from testbed.scenario.compose.findings import Findings
from testbed.scenario.compose.forms import path_in, read_spec
from testbed.scenario.compose.project import Project, compose_file_in, existing_file, located, override_of
from testbed.scenario.compose.spec import Spec, find
from testbed.scenario.variables import Variables
from testbed.spec.base import Location, Problem
from testbed.spec.container_options import ContainerOptions
from testbed.spec.document import OVERRIDE, RESET, Document
from testbed.spec.services import Service
from testbed.spec.suggest import unknown

_NAMING = ("aliases", "container_name", "hostname", "networks")
_TRANSLATED = ("ports", "links", "volumes_from", "secrets", "configs", "deploy", "scale", *_NAMING)
_KEYS = (
    *Service.model_fields,
    *ContainerOptions.model_fields,
    *_TRANSLATED,
    *keys.NOT_HONOURED,
    *keys.HARMLESS,
)
_MOST_REFUSALS_SHOWN = 10


def import_compose(document: Document, folder: Path, variables: Variables) -> list[str]:
    """Rewrites the document's services in the schema's own keys, `compose` or no, and returns notes."""
    findings = merge_services(document, folder, variables)
    if findings.refusals:
        raise InputError("\n".join(found.message for found in findings.refusals[:_MOST_REFUSALS_SHOWN]))
    return findings.notes


def merge_services(document: Document, folder: Path, variables: Variables) -> Findings:
    findings = Findings()
    own = document.data.get("services") or {}
    if not isinstance(own, dict):
        return findings
    left_out = [name for name in own if own[name] is None or document.tags.get(("services", name)) == RESET]
    project = Project(left_out)
    if (compose := document.data.pop("compose", None)) is not None:
        with located(document, "compose"):
            project.read(_files(compose, folder, findings), variables)
    elif not own:
        return findings
    for name in left_out:
        if name not in project.names:
            raise document.error(("services", name), _nothing_to_drop(name, project))
        findings.note("Left out of the Compose file's services: {}.", name)

    services = dict(project.services)
    for name in own:
        if name not in left_out:
            spec = read_spec(document, ("services", name), folder, variables, raw=False)
            replaces_whole = document.tags.get(("services", name)) == OVERRIDE
            services[name] = _over(spec, None if replaces_whole else services.get(name))
            if project.names and name not in project.names and not _says_what_runs(spec):
                raise document.error(("services", name), unknown("service", name, project.names))
    services = _active(services, project, list(own))
    findings.inactive = [n for n, s in project.services.items() if n not in services and "profiles" in s.data]

    # `severe` is merged later and more simply, so it gets the whole of each service that it changes.
    if isinstance(harder := find(document.data, "severe", "services"), dict):
        changed = dict(services)
        for name in harder:
            spec = read_spec(document, ("severe", "services", name), folder, variables, raw=False)
            changed[name] = spec.over(services.get(name))
        changed = _translated(changed, project, findings)
        _store(document, ("severe", "services"), {name: changed[name] for name in harder})
    _store(document, ("services",), _translated(services, project, findings))
    findings.refusals = list(dict.fromkeys(findings.refusals))
    return findings


def _files(compose: object, folder: Path, findings: Findings) -> list[Path]:
    if isinstance(compose, list) and compose:
        return [existing_file(folder, path) for path in compose]
    path = compose_file_in(Path(path_in(folder, compose))) or existing_file(folder, compose)
    if (override := override_of(path)) is None:
        return [path]
    findings.note(
        f"{{}} is merged in, as Compose would; `compose: [{compose}]` leaves it out.", override.name
    )
    return [path, override]


def _nothing_to_drop(name: str, project: Project) -> str:
    if project.names:
        return unknown("service", name, project.names)
    return "needs an image, a build or a command"


def _says_what_runs(spec: Spec) -> bool:
    return any(key in spec.data for key in ("image", "build", "command", "builtin", "external"))


def _over(spec: Spec, base: Spec | None) -> Spec:
    if base is not None and ("builtin" in spec.data or "external" in spec.data):
        # A stand-in answers to the same names, and has nothing else of the container.
        spec.replaces += [(key,) for key in base.data if key not in _NAMING]
    elif "image" in spec.data and "build" not in spec.data:
        spec.replaces.append(("build",))
    return spec.over(base)


def _active(services: dict[str, Spec], project: Project, named: list[str]) -> dict[str, Spec]:
    """Those with no profile or an active one, those that the scenario names, and what these require."""
    services = {name: spec for name, spec in services.items() if settings.replicas(spec) != "0"}
    waiting = [
        name
        for name, spec in services.items()
        if name in named
        or not spec.data.get("profiles")
        or any(profile in project.profiles for profile in ("*", *spec.data["profiles"]))
    ]
    active = set()
    while waiting:
        if (name := waiting.pop()) in services and name not in active:
            active.add(name)
            waiting += [other for other, is_required in names.needs(services[name]).items() if is_required]
    return {name: spec for name, spec in services.items() if name in active}


def _translated(specs: dict[str, Spec], project: Project, findings: Findings) -> dict[str, Spec]:
    services = {
        name: Spec(name, spec.variables, deepcopy(spec.data), dict(spec.places), unset=spec.unset)
        for name, spec in specs.items()
    }
    absent = [name for name in project.names if name not in services]
    try:
        for spec in services.values():
            for key in spec.data:
                if key not in _KEYS:
                    raise Problem(unknown("key", key, _KEYS), key)
            keys.sift(spec, findings)
            settings.resolve_environment(spec)
            settings.resolve_build(spec, findings)
            settings.resolve_limits(spec, findings)
            names.resolve_dependencies(spec, services, absent)
        mounts.share_volumes(services, findings)
        replaced = mounts.replaced_folders(services, findings)
        for spec in services.values():
            mounts.resolve_mounts(spec, project, replaced, findings)
            names.resolve_names(spec, services, findings)
            for name in spec.unset:
                findings.note("Not set, and so empty in the Compose file: {}.", name)
    except Problem as problem:
        raise InputError(spec.say(problem.location, str(problem))) from problem
    _share_builds(services)
    mounts.note_split_volumes(services, findings)
    return services


def _share_builds(services: dict[str, Spec]) -> None:
    """Compose tags a build with its `image`, which another service may then name. A run tags nothing."""
    for spec in services.values():
        for other in services.values():
            if (
                "build" in other.data
                and "image" in spec.data
                and spec.data["image"] == other.data.get("image")
            ):
                spec.data.setdefault("build", other.data["build"])


def _store(document: Document, at: Location, services: dict[str, Spec]) -> None:
    find(document.data, *at[:-1])[at[-1]] = {name: spec.data for name, spec in services.items()}
    document.places.setdefault(at, document.places.get(("compose",), document.source))
    for name, spec in services.items():
        document.places |= {(*at, name, *location): place for location, place in spec.places.items()}


def with_compose_keys(schema: dict[str, Any]) -> dict[str, Any]:
    """Adds to a scenario's JSON Schema what the import takes before the models see it."""
    schema["required"] = [key for key in schema["required"] if key != "services"]
    schema["anyOf"] = [{"required": ["services"]}, {"required": ["compose"]}]
    service = schema["$defs"]["Service"]
    respelled = (
        "build",
        "depends_on",
        "env_file",
        "expose",
        "extra_hosts",
        "sysctls",
        "tmpfs",
        "ulimits",
        "volumes",
    )
    for key in _KEYS:
        known = service["properties"].get(key)
        others = {} if key in respelled else {"type": "null"}
        service["properties"][key] = {"anyOf": [known, others]} if known else {}
    service["type"] = ["object", "null"]
    return schema
