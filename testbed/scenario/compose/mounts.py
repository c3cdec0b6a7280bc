"""Volumes, secrets and configs, so that a run keeps off the user's real data."""

import hashlib
import os
import re
from pathlib import Path
from typing import Any

from testbed.scenario.compose.findings import Findings
from testbed.scenario.compose.forms import text
from testbed.scenario.compose.project import Project
from testbed.scenario.compose.spec import Spec, find, is_on
from testbed.spec.base import Problem
from testbed.spec.quantities import parse_size
from testbed.spec.suggest import unknown

_DATABASE_TARGET = re.compile(
    r"/var/lib/(postgresql|mysql|redis|valkey|mongodb|clickhouse|rabbitmq|influxdb2?|cassandra|weaviate|milvus)"
    r"(/|$)|/data/(db|configdb)$|/qdrant/storage$|/usr/share/(elasticsearch|opensearch)/data$|/chroma/chroma$"
    r"|/bitnami/(postgresql|mysql|mariadb|mongodb|redis|etcd|kafka)(/|$)|/(meili_data|etcd|minio_data)$"
)
_DATABASE_FILES = (
    *("PG_VERSION", "pgdata/PG_VERSION", "ibdata1", "WiredTiger", "dump.rdb", "appendonlydir"),
    *("appendonly.aof", "raft_state.json", "chroma.sqlite3", ".minio.sys", "data.ms", "node.lock"),
)
_FILL = "fill it with `prepare` or `setup`"
_REAL_VOLUME = f"The real volume is not touched, and the run has an empty one of its own: {{}}; {_FILL}."
_DATABASE = (
    f"A database's folder is not touched, and the run has an empty volume in its place: {{}}; {_FILL}, "
    "or mount a copy in the scenario's `volumes`."
)
_MISSING = "The host has no such folder, so the run has an empty volume in its place: {}."
_WRITABLE = (
    "Mounted writable: {}. What a service writes there changes the real files, and carries over to the "
    "next condition; mount it `:ro` in the scenario's `volumes` to prevent that."
)


def share_volumes(services: dict[str, Spec], findings: Findings) -> None:
    """`volumes_from`. A volume with no name gets one, so that it can be shared."""
    for spec in services.values():
        for entry in spec.data.pop("volumes_from", []):
            other, _, mode = str(entry).partition(":")
            if other not in services:
                findings.refuse(spec, ("volumes_from",), f"{other} is not a service of the run")
                continue
            for number, (target, volume) in enumerate(services[other].data.get("volumes", {}).items()):
                volume["source"] = volume["source"] or f"{other}.shared.{number}"
                shared = volume | {"read_only": mode == "ro" or volume["read_only"]}
                spec.data.setdefault("volumes", {}).setdefault(target, shared)


def replaced_folders(services: dict[str, Spec], findings: Findings) -> set[str]:
    """The host's folders for which the run has volumes of its own, in every service that mounts them."""
    replaced = set()
    for spec in services.values():
        for target, volume in spec.data.get("volumes", {}).items():
            if volume["type"] != "bind" or not volume["x-imported"]:
                continue
            source, is_writable = volume["source"], not is_on(volume["read_only"])
            if not os.path.lexists(source):
                # Compose would make the folder. One with a file's name is a mistake, reported later.
                if not Path(target).suffix.removesuffix(".d"):
                    replaced.add(source)
                    findings.note(_MISSING, f"{target} in {spec.name}")
            elif is_writable and os.path.isdir(source):
                if _holds_database(source, target):
                    replaced.add(source)
                    findings.note(_DATABASE, f"{target} in {spec.name}")
                elif not os.listdir(source):
                    replaced.add(source)
    return replaced


def _holds_database(folder: str, target: str) -> bool:
    """A folder that cannot be read belongs to some container's own user."""
    marked = any(os.path.exists(Path(folder, name)) for name in _DATABASE_FILES)
    return marked or bool(_DATABASE_TARGET.match(target)) or not os.access(folder, os.R_OK | os.X_OK)


def resolve_mounts(spec: Spec, project: Project, replaced: set[str], findings: Findings) -> None:
    volumes: list[dict[str, Any]] = []

    def add(volume: dict[str, Any], *origin: str) -> None:
        if volume["type"] == "bind" and not os.path.exists(volume["source"]):
            raise Problem(f"{volume['source']} does not exist", *origin)
        stale = [at for at in spec.places if at[:2] == ("volumes", len(volumes))]
        place = spec.places.get(origin, spec.places[()])
        spec.places.setdefault(("volumes",), place)
        spec.places |= dict.fromkeys([("volumes", len(volumes)), *stale], place)
        volumes.append(volume)

    for target, volume in spec.data.pop("volumes", {}).items():
        if volume["type"] == "tmpfs":
            spec.data.setdefault("tmpfs", {})[target] = _tmpfs_options(volume, target)
        elif reason := _obstacle(volume):
            findings.refuse(spec, ("volumes", target), reason, drop=())
        else:
            add(_resolved(spec.name, volume, project, replaced, findings), "volumes", target)
    for kind in ("secrets", "configs"):
        for target, name in spec.data.pop(kind, {}).items():
            if (entry := project.declared[kind].get(name)) is None:
                raise Problem(unknown(kind[:-1], name, project.declared[kind]), kind, target)
            if entry.get("file"):
                bound = {"type": "bind", "source": entry["file"], "target": target, "read_only": True}
                add(bound, kind, target)
            elif "content" in entry or "environment" in entry:
                spec.data["files"] = {target: _content(entry, kind, target)} | (
                    find(spec.data, "files") or {}
                )
            else:
                findings.refuse(spec, (kind, target), f"{name} is kept outside the file", drop=(kind,))
    if volumes:
        spec.data["volumes"] = volumes


def _content(entry: dict[str, Any], *location: str) -> str:
    if "content" in entry:
        return text(entry["content"], *location)
    name = text(entry["environment"], *location)
    if (value := entry["x-from"].take(name)) is None:
        raise Problem(f"the variable {name} is not set", *location)
    return str(value)


def _tmpfs_options(volume: dict[str, Any], target: str) -> str:
    size, mode = (str(find(volume, "tmpfs", key) or "") for key in ("size", "mode"))
    try:
        options = [f"size={size if size.isdecimal() else parse_size(size)}"] if size else []
        if mode:
            options.append(f"mode={int(mode, 8 if mode.startswith('0') else 10):o}")
    except ValueError as error:
        raise Problem(str(error), "volumes", target) from error
    return ",".join(options + ["ro"] * is_on(volume["read_only"]))


def _obstacle(volume: dict[str, Any]) -> str | None:
    source = volume["source"] or ""
    if volume["type"] in ("image", "npipe", "cluster"):
        return f"a mount of type {volume['type']} is not supported"
    if find(volume, "volume", "subpath"):
        return "part of a volume cannot be mounted"
    if volume["type"] != "bind":
        return None
    if source.endswith(("docker.sock", "podman.sock", "containerd.sock")) or source in ("/run", "/var/run"):
        return "through the engine's socket, it would see the host's real containers and not the run's"
    if re.match(r"/dev($|/(?!null$|u?random$|zero$|shm))", source):
        return "a run passes none of the host's devices to a service"
    return None


def _resolved(
    name: str, volume: dict[str, Any], project: Project, replaced: set[str], findings: Findings
) -> Any:
    options = ("bind", "volume", "tmpfs", "consistency", "x-imported")
    plain = {key: value for key, value in volume.items() if key not in options and value is not None}
    source = volume["source"]
    if volume["type"] != "bind":
        declared = project.declared["volumes"].get(source, {})
        if any(is_on(declared.get(key)) for key in ("external", "name", "driver_opts")):
            findings.note(_REAL_VOLUME, source)
    elif volume["x-imported"] and source in replaced:
        return plain | {
            "type": "volume",
            "source": f"folder-{hashlib.sha256(os.fsencode(source)).hexdigest()[:8]}",
        }
    elif volume["x-imported"] and not is_on(volume["read_only"]):
        findings.note(_WRITABLE, f"{volume['target']} in {name}")
    return plain


def note_split_volumes(services: dict[str, Spec], findings: Findings) -> None:
    sites: dict[str, set[str]] = {}
    for spec in services.values():
        for volume in spec.data.get("volumes", []):
            if volume["type"] == "volume" and "source" in volume:
                sites.setdefault(volume["source"], set()).add(str(spec.data.get("site", "device")))
    for name in (name for name, users in sites.items() if len(users) > 1):
        findings.note("Sites are separate machines, so each has its own copy of the volume {}.", name)
