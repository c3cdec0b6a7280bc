"""What a first scenario says, from a Compose file, a Dockerfile, an image or a URL."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlsplit

from testbed.errors import InputError
from testbed.scenario.compose import merge_services
from testbed.scenario.compose.findings import Refusal
from testbed.scenario.compose.project import compose_file_in
from testbed.scenario.variables import Variables, read_dot_env
from testbed.spec.document import LARGEST_FILE, Document, read_text
from testbed.starter.guesses import cloud_services, entry_point, entry_service

_IMAGE = re.compile(
    r"(?:[A-Za-z0-9.-]+(?::\d+)?/)?[a-z0-9][a-z0-9._/-]*(?::\w[\w.-]*)?(?:@sha256:[0-9a-f]{64})?"
)


@dataclass
class Draft:
    url: str
    compose: str | None = None
    services: dict[str, dict[str, Any] | None] = field(default_factory=dict)
    reasons: dict[str, list[str]] = field(default_factory=dict)  # Comments, by service.
    inactive: list[str] = field(default_factory=list)
    has_cloud: bool = False
    is_external: bool = False


def draft_for(source: str, folder: Path, ports_of: Callable[[str], list[int]]) -> Draft:
    """`folder` is where the scenario will be. `ports_of` gives the ports that an image declares."""
    if "://" in source:
        return _from_url(source)
    path = Path(os.path.abspath(source))
    if os.path.isfile(path):
        is_dockerfile = "dockerfile" in path.name.lower()
        return _from_dockerfile(path, folder) if is_dockerfile else _from_compose(path, folder)
    if os.path.isdir(path) and (found := compose_file_in(path)):
        return _from_compose(found, folder)
    if os.path.isfile(path / "Dockerfile"):
        return _from_dockerfile(path / "Dockerfile", folder)
    if source.lower().endswith((".yml", ".yaml")) or source.startswith((".", "/", "~")):
        raise InputError(f"{source}: there is no Compose file or Dockerfile there")
    if re.fullmatch(r"(localhost|[\d.]+):\d+", source):
        raise InputError(f"{source}: for a running service, give its URL, as in http://{source}/")
    if len(source) > 400 or not _IMAGE.fullmatch(source):
        raise InputError(f"{source[:80]!r} is not a Compose file, an image's name or a URL")
    return _alone({"image": source}, ports_of(source))


def _alone(service: dict[str, Any], ports: list[int]) -> Draft:
    port, _ = entry_point("app", service | {"expose": ports})
    return Draft(f"http://app:{port}/", services={"app": service})


def _from_dockerfile(path: Path, folder: Path) -> Draft:
    context = os.path.relpath(path.parent, folder)
    build = context if path.name == "Dockerfile" else {"context": context, "dockerfile": path.name}
    ports = re.findall(r"(?im)^[ \t]*EXPOSE[ \t]+(\d{1,5})\b", read_text(path, LARGEST_FILE))
    return _alone({"build": build}, [int(port) for port in ports])


def _from_url(url: str) -> Draft:
    try:
        parts = urlsplit(url.strip())
        is_usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_usable = False
    if not is_usable:
        raise InputError("not an http or https URL, such as https://api.example.org/v1/ask")
    if "@" in parts.netloc:
        raise InputError("leave the user name and password out of the URL; they go in the load's `headers`")
    target = quote(parts._replace(scheme="", netloc="", fragment="").geturl(), safe="/?&=%:@!$'()*+,;")
    service = {"external": f"{parts.scheme}://{parts.netloc}", "site": "cloud"}
    return Draft(f"http://api/{target.removeprefix('/')}", services={"api": service}, is_external=True)


def _from_compose(path: Path, folder: Path) -> Draft:
    draft = Draft("", compose=os.path.relpath(path, folder))
    document = Document(str(path), {"compose": str(path)})
    variables = Variables(read_dot_env(folder, Variables(os.environ)) | dict(os.environ))
    findings = merge_services(document, folder, variables)
    for refusal in findings.refusals:
        _drop(draft, refusal)
    gone = [name for name, keys in draft.services.items() if keys is None]
    services = {name: keys for name, keys in document.data["services"].items() if name not in gone}
    if not services:
        hint = "set COMPOSE_PROFILES to choose among its profiles"
        reasons = [refusal.message for refusal in findings.refusals]
        raise InputError("\n".join(reasons) or f"{path}: no service to run; {hint}")
    entry = entry_service(services, findings.published)
    port, target = entry_point(entry, services[entry])
    draft.url, draft.inactive = f"http://{entry}:{port}{target}", findings.inactive
    for name in cloud_services(services, entry):
        draft.services[name] = {"site": "cloud"} | (draft.services.get(name) or {})
        draft.reasons.setdefault(name, []).append("A guess: this one would be on the far side of the link.")
        draft.has_cloud = True
    return draft


def _drop(draft: Draft, refusal: Refusal) -> None:
    what = f"`{refusal.drop[-1]}` is dropped" if refusal.drop else "Left out"
    draft.reasons.setdefault(refusal.service, []).append(f"{what}: {refusal.reason}.")
    holder = draft.services.setdefault(refusal.service, {})
    if not refusal.drop:
        draft.services[refusal.service] = None
    elif holder is not None:
        for key in refusal.drop[:-1]:
            holder = holder.setdefault(str(key), {})
        holder[str(refusal.drop[-1])] = None
