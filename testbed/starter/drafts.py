"""What a first scenario says, from a Compose file, a Dockerfile, an image, a command or a URL."""

import os
import re
import shlex
import shutil
from collections.abc import Callable, Iterable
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
from testbed.starter.gateways import Gateway, gateway_of
from testbed.starter.guesses import Services, entry_point, entry_service, model_servers, places
from testbed.starter.providers import Use, providers_called
from testbed.starter.settings import words_of

_IMAGE = re.compile(
    r"(?:[A-Za-z0-9.-]+(?::\d+)?/)?[a-z0-9][a-z0-9._/-]*(?::\w[\w.-]*)?(?:@sha256:[0-9a-f]{64})?"
)
_EXAMPLES = (".example", ".sample", ".template")
DUMMY_KEY = "sk-stand-in"


@dataclass
class Draft:
    url: str
    compose: str | None = None
    services: dict[str, dict[str, Any] | None] = field(default_factory=dict)
    reasons: dict[str, list[str]] = field(default_factory=dict)  # Comments, by service.
    inactive: list[str] = field(default_factory=list)
    has_cloud: bool = False
    is_external: bool = False
    gateway: Gateway | None = None
    failing: str | None = None  # The stand-in that fails for a while, to try the gateway's fallback.

    def give(self, service: str, variable: str, value: str) -> None:
        if (keys := self.services.setdefault(service, {})) is not None:
            keys.setdefault("environment", {})[variable] = value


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
    if len(words := words_of({"command": source})) > 1 and shutil.which(words[0]):
        return _from_command(words, folder)
    if source.lower().endswith((".yml", ".yaml")) or source.startswith((".", "/", "~")):
        raise InputError(f"{source}: there is no Compose file or Dockerfile there")
    if re.fullmatch(r"(localhost|[\d.]+):\d+", source):
        raise InputError(f"{source}: for a running service, give its URL, as in http://{source}/")
    if len(source) > 400 or not _IMAGE.fullmatch(source):
        raise InputError(
            f"{source[:80]!r} is not a Compose file, an image's name or a URL, nor a command that can be run"
        )
    return _alone({"image": source}, ports_of(source), folder)


def _alone(service: dict[str, Any], ports: list[int], folder: Path, variables: Iterable[str] = ()) -> Draft:
    port, _ = entry_point("app", service | {"expose": ports})
    draft = Draft(f"http://app:{port}/", services={"app": service})
    _place(draft, {"app": service | {"environment": dict.fromkeys(variables, "")}}, "app", folder)
    return draft


def _from_command(words: list[str], folder: Path) -> Draft:
    """It will run in the scenario's folder, so the files that it names are found from there."""

    def moved(word: str) -> str:
        flag, equals, path = word.rpartition("=")
        is_moved = folder != Path.cwd() and not os.path.isabs(path) and os.path.isfile(path)
        return f"{flag}{equals}./{os.path.relpath(path, folder)}" if is_moved else word

    return _alone({"command": shlex.join(map(moved, words))}, [], folder)


def _from_dockerfile(path: Path, folder: Path) -> Draft:
    context = os.path.relpath(path.parent, folder)
    build = context if path.name == "Dockerfile" else {"context": context, "dockerfile": path.name}
    text = read_text(path, LARGEST_FILE)
    ports = re.findall(r"(?im)^[ \t]*EXPOSE[ \t]+(\d{1,5})\b", text)
    # A Dockerfile seldom holds a key, but the project's example of an environment lists it.
    for example in filter(os.path.isfile, (path.with_name(f".env{end}") for end in _EXAMPLES)):
        text += "\n" + read_text(example, LARGEST_FILE)
    keys = re.findall(r"(?m)^(?:ENV |export )?[ \t]*(\w+_API_KEY)\b", text)
    return _alone({"build": build}, [int(port) for port in ports], folder, keys)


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
    _place(draft, services, entry, folder)
    return draft


def _place(draft: Draft, services: Services, entry: str, folder: Path) -> None:
    uses = providers_called(services, folder, has_own_model=bool(set(model_servers(services)) - {entry}))
    for name, place in places(
        services, entry, {name for use in uses.values() for name in use.callers}
    ).items():
        site = {"site": "cloud"} if place.is_cloud else {}
        draft.services[name] = site | (draft.services.get(name) or {})
        where = "In the cloud" if place.is_cloud else "On the device"
        draft.reasons.setdefault(name, []).insert(0, f"{where}: {place.reason}.")
        draft.has_cloud |= place.is_cloud
    stand_ins = {provider: _add_stand_in(draft, provider, use, services) for provider, use in uses.items()}
    if gateway := gateway_of(services[entry], folder):
        draft.gateway, draft.url = gateway, "/".join(draft.url.split("/")[:3])
        draft.failing = stand_ins.get(gateway.provider) if gateway.has_fallback else None
        if gateway.key_variable:
            draft.give(entry, gateway.key_variable, DUMMY_KEY)


def _add_stand_in(draft: Draft, provider: str, use: Use, services: Services) -> str:
    taken = {
        *draft.services,
        *draft.inactive,
        *(a for keys in services.values() for a in keys.get("aliases", [])),
    }
    name = provider
    while name in taken:
        name += "-api"
    aliases = [host for host in use.hosts if host != name]
    draft.services[name] = {"builtin": "llm", "site": "cloud"} | ({"aliases": aliases} if aliases else {})
    draft.reasons[name] = [f"In the cloud: a stand-in for the provider, at no cost, since {use.signs[0]}."]
    draft.has_cloud = True
    for service, key in use.missing_keys.items():
        draft.give(service, key, DUMMY_KEY)
    return name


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
