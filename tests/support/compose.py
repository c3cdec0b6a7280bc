"""Imports Compose files, and holds the result against a current Compose's own reading of them."""

import json
import os
import re
import shlex
import shutil
import subprocess
from functools import cache

import pytest

from testbed.scenario.compose import merge_services
from testbed.scenario.variables import Variables
from testbed.spec.document import parse_document


@cache
def current_compose():
    """The command of Compose 2.24 or later, which has `include`, `!override` and optional env files."""
    for command in (["docker", "compose"], ["docker-compose"]):
        if shutil.which(command[0]):
            done = subprocess.run(
                [*command, "version", "--short"], capture_output=True, text=True, timeout=30
            )
            version = [int(part) for part in re.findall(r"\d+", done.stdout)]  # Some builds say only "dev".
            if done.returncode == 0 and (not version or version >= [2, 24]):
                return command
    return None


def needs_compose():
    if current_compose() is None:
        pytest.skip("needs Docker Compose 2.24 or later on the PATH")


def differences(path, environment=None):
    """Each key on which the two readings differ, as (service, key, ours, Compose's)."""
    environment = {"PATH": os.environ["PATH"], "HOME": os.path.expanduser("~")} | (environment or {})
    command = [*current_compose(), "config", "--format=json"]
    done = subprocess.run(
        command, cwd=path.parent, env=environment, capture_output=True, text=True, timeout=60
    )
    assert done.returncode == 0, done.stderr
    theirs = json.loads(done.stdout.replace("$$", "$"))["services"]
    document = parse_document(f"compose: {path.name}", "scenario.yaml")
    refused = {
        found.service for found in merge_services(document, path.parent, Variables(environment)).refusals
    }
    ours = document.data["services"]
    theirs = {
        name: s for name, s in theirs.items() if s.get("deploy", {}).get("replicas", s.get("scale")) != 0
    }
    if set(ours) != set(theirs):
        return [("*", "services", sorted(ours), sorted(theirs))]
    found = []
    for name in ours:
        mine, other = _our_view(ours[name]), _their_view(name, theirs)
        skipped = ("mounts", "depends_on") if name in refused else ()
        found += [(name, k, mine[k], other[k]) for k in mine if mine[k] != other[k] and k not in skipped]
    return found


def _text(value):
    return str(value).lower() if isinstance(value, bool) else str(value)


def _shared_view(service):
    def words(value):
        return shlex.split(value) if isinstance(value, str) else value and [_text(word) for word in value]

    def pairs(values):
        return {name: _text(value) for name, value in (values or {}).items() if value is not None}

    build, test = service.get("build", {}), service.get("healthcheck", {}).get("test")
    return {
        **{key: _text(service.get(key) or "") for key in ("image", "user", "working_dir", "hostname")},
        **{key: words(service.get(key)) or None for key in ("command", "entrypoint")},
        "environment": pairs(service.get("environment")),
        "build": (build.get("context"), build.get("dockerfile", "Dockerfile"), build.get("target") or None),
        "args": pairs(build.get("args")),
        "health": ["CMD-SHELL", test] if isinstance(test, str) else words(test),
        "cap_add": service.get("cap_add", []),
        "sysctls": pairs(service.get("sysctls")),
        "depends_on": {
            name: how.get("condition", "service_started")
            for name, how in service.get("depends_on", {}).items()
        },
    }


def _our_view(service):
    mounts = {v["target"]: v["read_only"] in (True, "true") for v in service.get("volumes", [])}
    return _shared_view(service) | {
        "mounts": mounts | dict.fromkeys(service.get("files", {}), True),
        "aliases": set(service.get("aliases", [])),
        "expose": min(service.get("expose", []), default=None),
    }


def _their_view(name, services):
    service = services[name]
    volumes = [volume for volume in service.get("volumes", []) if volume["type"] != "tmpfs"]
    mounts = {os.path.normpath(volume["target"]): volume.get("read_only", False) for volume in volumes}
    for kind, folder in (("secrets", "/run/secrets"), ("configs", "/")):
        mounts |= {
            os.path.join(folder, it.get("target") or it["source"]): True for it in service.get(kind, [])
        }
    aliases = [
        alias for net in service.get("networks", {}).values() for alias in (net or {}).get("aliases", [])
    ]
    links = [link.partition(":") for other in services.values() for link in other.get("links", [])]
    aliases += [alias for linked, _, alias in links if linked == name]
    aliases += [service.get("container_name"), service.get("hostname")]
    ports = [port["target"] for port in service.get("ports", []) if port.get("protocol", "tcp") == "tcp"]
    ports += [
        int(p.split("/")[0].split("-")[0].split(":")[-1]) for p in service.get("expose", []) if "udp" not in p
    ]
    view = _shared_view(service)
    return view | {
        "mounts": mounts,
        "aliases": set(filter(None, aliases)) - set(services),
        "expose": min(ports, default=None),
        "depends_on": {other: how for other, how in view["depends_on"].items() if other in services},
    }
