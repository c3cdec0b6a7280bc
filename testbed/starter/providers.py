"""Sees from a stack's settings which cloud providers it calls."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from testbed.starter.settings import Service, configuration_of, variables_of, words_of


class Provider(NamedTuple):
    host: str
    keys: tuple[str, ...]  # The variables that its SDK reads.


# Those whose API the stand-in speaks, the likeliest first, by the name that comes before a model's.
PROVIDERS = {
    "openai": Provider("api.openai.com", ("OPENAI_API_KEY",)),
    "anthropic": Provider("api.anthropic.com", ("ANTHROPIC_API_KEY",)),
    "gemini": Provider("generativelanguage.googleapis.com", ("GEMINI_API_KEY", "GOOGLE_API_KEY")),
    "openrouter": Provider("openrouter.ai", ("OPENROUTER_API_KEY",)),
    "groq": Provider("api.groq.com", ("GROQ_API_KEY",)),
    "mistral": Provider("api.mistral.ai", ("MISTRAL_API_KEY",)),
    "deepseek": Provider("api.deepseek.com", ("DEEPSEEK_API_KEY",)),
    "together": Provider("api.together.xyz", ("TOGETHER_API_KEY", "TOGETHERAI_API_KEY")),
    "xai": Provider("api.x.ai", ("XAI_API_KEY",)),
    "cerebras": Provider("api.cerebras.ai", ("CEREBRAS_API_KEY",)),
    "fireworks": Provider("api.fireworks.ai", ("FIREWORKS_API_KEY",)),
}
_BY_HOST = {provider.host: name for name, provider in PROVIDERS.items()}
_ADDRESS = re.compile(r"https?://([A-Za-z0-9_.-]{1,253})|([A-Za-z0-9_.-]{1,253}):\d{1,5}$")
_ENDPOINT = re.compile(
    rf"(?:^|_)({'|'.join(PROVIDERS)}|ollama|llm|azure(?=_API|_OPENAI))"
    r"_(?:OPENAI_)?(?:API_)?(?:BASE|URL|ENDPOINT|HOST)",
    re.IGNORECASE,
)
_API_BASE = re.compile(r"""(?:api_base|base_url)["']?[ \t]*[:=][ \t]*["']?https?://([A-Za-z0-9.-]{1,253})""")


@dataclass
class Use:
    """Of one provider, by the whole stack."""

    hosts: list[str] = field(default_factory=list)
    signs: list[str] = field(default_factory=list)  # In words, such as "app has OPENAI_API_KEY".
    callers: set[str] = field(default_factory=set)
    missing_keys: dict[str, str] = field(default_factory=dict)  # By service. An SDK will not start with none.


class _Sign(NamedTuple):
    provider: str
    host: str
    words: str
    is_sure: bool = True


def providers_called(services: dict[str, Service], folder: Path, has_own_model: bool) -> dict[str, Use]:
    """Many stacks list a key for every provider that they could use, and leave all but one empty."""
    inside = {host for name, service in services.items() for host in (name, *service.get("aliases", []))}
    signs = [(name, sign) for name in services for sign in _signs(name, services[name], folder, inside)]
    wanted = {sign.provider for _, sign in signs if sign.is_sure}
    if not wanted and not has_own_model:
        listed = [name for name in PROVIDERS if any(sign.provider == name for _, sign in signs)]
        wanted = set(listed[:1])
    uses: dict[str, Use] = {}
    for name, sign in signs:
        if sign.provider not in wanted:
            continue
        # One host is one service, whatever the variables that lead to it are called.
        use = next((use for use in uses.values() if sign.host in use.hosts), None)
        use = use or uses.setdefault(sign.provider, Use())
        use.hosts += [] if sign.host in use.hosts else [sign.host]
        use.signs.append(sign.words)
        use.callers.add(name)
        if sign.provider in PROVIDERS and (key := _missing_key(PROVIDERS[sign.provider], services[name])):
            use.missing_keys[name] = key
    return uses


def _missing_key(provider: Provider, service: Service) -> str | None:
    variables = variables_of(service)
    if any(variables.get(key) for key in provider.keys):
        return None
    return next((key for key in provider.keys if key in variables), provider.keys[0])


def _is_outside(host: str, inside: Collection[str]) -> bool:
    """And so a name that a stand-in can take, unlike an address or the service's own machine."""
    is_a_name = re.fullmatch(r"([a-z0-9][a-z0-9-]*\.)*[a-z][a-z0-9-]*", host) is not None
    return is_a_name and host not in inside and host != "localhost"


def _signs(name: str, service: Service, folder: Path, inside: Collection[str]) -> Iterator[_Sign]:
    variables, elsewhere = variables_of(service), set()
    for variable, value in variables.items():
        if not (url := _ADDRESS.match(value)):
            continue
        host, endpoint = (url[1] or url[2]).lower(), _ENDPOINT.search(variable)
        provider = _BY_HOST.get(host) or (endpoint and endpoint[1].lower())
        if endpoint and _BY_HOST.get(host) != endpoint[1].lower():
            elsewhere.add(endpoint[1].lower())  # That SDK's key is for this address.
        if provider and _is_outside(host, inside):
            yield _Sign(provider, host, f"{name} has its address in {variable}")
    texts = configuration_of(service, folder) | {"its command": " ".join(words_of(service))}
    secrets = [Path(volume["target"]).name for volume in service.get("volumes", [])]
    texts["its secrets"] = re.sub(r"[-.]", "_", " ".join(secrets)).upper()
    for provider, (host, keys) in PROVIDERS.items():
        if provider in elsewhere or host in inside:
            continue
        for key in (key for key in keys if key in variables):
            yield _Sign(provider, host, f"{name} has {key}", bool(variables[key]))
        named = re.compile(rf"""\b({"|".join(keys)}|{re.escape(host)}|model["']?[ :=]+["']?{provider}/)""")
        for place in (place for place, text in texts.items() if named.search(text)):
            yield _Sign(provider, host, f"{name} names it in {place}")
    for place, text in texts.items():
        for host in map(str.lower, _API_BASE.findall(text)):
            if host not in _BY_HOST and _is_outside(host, inside) and "model" in text:
                provider = "azure" if host.endswith(".azure.com") else "llm"
                yield _Sign(provider, host, f"{name} names it in {place}")
