"""A service's environment, build and limits, in the schema's own keys."""

from pathlib import Path
from typing import Any

from testbed.scenario.compose.findings import Findings
from testbed.scenario.compose.forms import REMOTE_CONTEXT, mapping
from testbed.scenario.compose.keys import HARMLESS_IN_BUILD
from testbed.scenario.compose.spec import Spec, find, is_on
from testbed.scenario.variables import Variables, read_env_file
from testbed.spec.base import Problem
from testbed.spec.document import LARGEST_FILE, read_text

_RESTARTS = {"any": "always", "none": "no", "false": "no"}


def _filled(pairs: dict[str, Any], variables: Variables) -> dict[str, Any]:
    """A name with no value takes the variable's, if there is one."""
    values = {name: variables.take(name) if value is None else value for name, value in pairs.items()}
    return {name: value for name, value in values.items() if value is not None}


def resolve_environment(spec: Spec) -> None:
    saved: dict[str, Any] = {}
    for path, options in spec.data.pop("env_file", {}).items():
        if not Path(path).is_file():
            if is_on(options.get("required", True)):
                raise Problem(f"{path} does not exist", "env_file", path)
        elif options.get("format") == "raw":
            lines = (
                line.lstrip().partition("=") for line in read_text(Path(path), LARGEST_FILE).splitlines()
            )
            saved |= {name: value if equals else None for name, equals, value in lines if name[:1] not in "#"}
        else:
            saved |= read_env_file(Path(path), spec.variables.as_compose(_filled(saved, spec.variables)))
    if saved or "environment" in spec.data:
        spec.data["environment"] = _filled(saved | spec.data.get("environment", {}), spec.variables)


def resolve_build(spec: Spec, findings: Findings) -> None:
    if spec.data.get("image") == "":
        del spec.data["image"]
        if "build" not in spec.data:
            raise Problem("is empty" + (f"; not set: {', '.join(spec.unset)}" if spec.unset else ""), "image")
    if (build := spec.data.get("build")) is None:
        return
    build.setdefault("context", build.get("x-default-context"))
    if REMOTE_CONTEXT.match(build["context"]):
        findings.refuse(spec, ("build",), "a remote context is not fetched; clone it, or give an `image`")
    if "args" in build:
        build["args"] = _filled(build["args"], spec.variables)
    given = {key: value for key, value in build.items() if value not in (None, "")}
    spec.data["build"] = {key: value for key, value in given.items() if key not in HARMLESS_IN_BUILD}


def replicas(spec: Spec) -> str:
    return str(spec.data.get("scale", find(spec.data, "deploy", "replicas")))


def resolve_limits(spec: Spec, findings: Findings) -> None:
    data = spec.data
    if replicas(spec) not in ("None", "1"):
        findings.note("One copy is run, with no other to share the load or take over: {}.", spec.name)
    data.pop("scale", None)
    deploy = mapping(data.pop("deploy", None), "deploy")
    for key, theirs in (("mem_limit", "memory"), ("pids_limit", "pids")):
        if value := find(deploy, "resources", "limits", theirs):
            data.setdefault(key, value)
            spec.places.setdefault((key,), spec.places.get(("deploy", "resources", "limits", theirs), ""))
    for key in ("mem_limit", "shm_size"):
        if isinstance(size := data.get(key), str) and size.isdecimal():
            data[key] = f"{size}B"
    if policy := mapping(deploy.get("restart_policy"), "deploy", "restart_policy"):
        condition, most = policy.get("condition", "any"), policy.get("max_attempts")
        data["restart"] = f"{condition}:{most}" if condition == "on-failure" and most else condition
    if "restart" in data:
        data["restart"] = _RESTARTS.get(str(data["restart"]).lower(), data["restart"]) or "no"
    if "ulimits" in data:
        data["ulimits"] = {
            name: limit if isinstance(limit, dict) else {"soft": limit, "hard": limit}
            for name, limit in mapping(data["ulimits"], "ulimits").items()
        }
    for option in list(data.get("security_opt", [])):
        if str(option).startswith("seccomp") and not str(option).endswith("unconfined"):
            data["security_opt"].remove(option)
            findings.note("Ignored: the seccomp profile of {}. The engine's own applies.", spec.name)
        elif str(option).startswith("label") and not str(option).endswith("disable"):
            data["security_opt"].remove(option)
            findings.note("Ignored: the SELinux label of {}. Services run with none.", spec.name)
