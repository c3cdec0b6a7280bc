"""Guesses at a system's shape: where requests enter, and which services would be in the cloud."""

import re
from collections.abc import Collection
from typing import Any, NamedTuple

from testbed.starter.settings import variables_of, words_of

Services = dict[str, dict[str, Any]]


def _any_of(words: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![a-z])({words.replace(' ', '|')})(?![a-z])")


_STORES = _any_of(
    "db database postgres postgresql pgvector postgis mysql mariadb mongo mongodb redis valkey memcached "
    "cache qdrant chroma chromadb weaviate milvus elasticsearch opensearch meilisearch minio etcd kafka "
    "redpanda zookeeper rabbitmq nats mosquitto clickhouse neo4j mssql"
)
_TOOLS = _any_of(
    "adminer pgadmin phpmyadmin express insight grafana prometheus jaeger kibana exporter otel flower "
    "mailhog mailpit portainer langfuse"
)
_MODELS = _any_of(
    "llm ollama vllm tgi text-generation llama llamacpp localai litellm openai sglang triton tritonserver "
    "torchserve serving inference model whisper cloud remote upstream"
)
_HELPERS = _any_of(
    "proxy squid nginx caddy traefik haproxy envoy gateway sandbox plugin worker sidecar searxng tika "
    "gotenberg unstructured docling browserless playwright chrome mcp auth keycloak"
)
_WHY_NEAR: dict[re.Pattern[str] | None, str] = {
    _STORES: "a store stays beside what uses it",
    _TOOLS: "it is a tool that watches or manages the others",
    _HELPERS: "it is a local helper, such as a proxy or a sandbox",
}
_USUAL_PORTS = {
    **dict.fromkeys(("nginx", "httpd", "caddy", "traefik"), 80),
    **dict.fromkeys(("localai", "llama", "webui"), 8080),
    "ollama": 11434,
    "litellm": 4000,
}
_HTTP_PORTS = (80, 8000, 8080, 3000, 5000, 7860, 8501)
_NOT_HTTP = (22, 53, 443, 8443, 5678, 9229)  # SSH, DNS, TLS and debuggers.
_PORT_FLAG = re.compile(r"--port[ =](\d{1,5})\b")
_LOCAL_URL = re.compile(r"https?://(?:localhost|127\.0\.0\.1|0\.0\.0\.0)(?::(\d{1,5}))?(/[\w./-]*)?")


def _looks_like(kind: re.Pattern[str], name: str, service: dict[str, Any]) -> bool:
    is_local = "image" not in service and "build" not in service
    program = " ".join(words_of(service)[:1]).rpartition("/")[2] if is_local else service.get("image", "")
    return kind.search(f"{name} {str(program).partition(':')[0]}".lower()) is not None


def _calls(services: Services, name: str) -> set[str]:
    """The services that its settings give an HTTP address for."""
    service = services[name]
    hosts = re.findall(r"https?://([\w.-]+)", str([service.get("environment"), service.get("command")]))
    return {key for key, other in services.items() if {key, *other.get("aliases", [])} & set(hosts)} - {name}


def _reach(services: Services, names: Collection[str], short_of: Collection[str] = ()) -> set[str]:
    reached, waiting = set(), list(names)
    while waiting:
        if (name := waiting.pop()) not in reached and name in services and name not in short_of:
            reached.add(name)
            waiting += [*services[name].get("depends_on", {}), *_calls(services, name)]
    return reached


def entry_service(services: Services, published: Collection[str]) -> str:
    def likelihood(name: str) -> tuple[int, ...]:
        service = services[name]
        is_backstage = _looks_like(_STORES, name, service) or _looks_like(_TOOLS, name, service)
        return (
            not is_backstage,
            name in published,
            not _looks_like(_MODELS, name, service),
            len(_reach(services, [name])),
            80 in service.get("expose", []),
            "expose" in service,
        )

    return max(services, key=likelihood)


def entry_point(name: str, service: dict[str, Any]) -> tuple[int, str]:
    """A port, and a path that should answer a plain GET there: the health check's, if it has one."""
    checked = _LOCAL_URL.search(str(service.get("healthcheck")))
    checked_port = [int(checked[1] or 80)] if checked else []
    told = [int(port) for port in _PORT_FLAG.findall(" ".join(words_of(service)))]
    ports = service.get("expose") or checked_port or told
    usual = [port for word, port in _USUAL_PORTS.items() if _looks_like(_any_of(word), name, service)]
    port = min(ports or usual or [8000], key=lambda port: (port not in _HTTP_PORTS, port in _NOT_HTTP))
    return port, checked[2] or "/" if checked and checked_port == [port] else "/"


class Place(NamedTuple):
    is_cloud: bool
    reason: str


def model_servers(services: Services) -> list[str]:
    return [name for name in services if _kind(name, services[name]) is _MODELS]


def _kind(name: str, service: dict[str, Any]) -> re.Pattern[str] | None:
    kinds = (_STORES, _TOOLS, _MODELS, _HELPERS)
    return next((kind for kind in kinds if _looks_like(kind, name, service)), None)


def _is_a_proxy(services: Services, name: str) -> bool:
    """Whatever it is called, others send their traffic through it."""
    variables = (pair for service in services.values() for pair in variables_of(service).items())
    return any("proxy" in key.lower() and f"//{name}:" in f"{value}:" for key, value in variables)


def _far_services(services: Services, entry: str, callers: Collection[str]) -> dict[str, str]:
    """Model servers or, if there are none and no provider is called, the one service where the calls end."""
    models = [name for name in model_servers(services) if name != entry and name not in callers]
    if models or callers:
        return dict.fromkeys(models, "it looks like a model server")
    called = {other for name in _reach(services, [entry]) for other in _calls(services, name)}
    ends = [
        name
        for name in called - {entry}
        if len(_reach(services, [name])) == 1
        and _kind(name, services[name]) is None
        and not _is_a_proxy(services, name)
    ]
    # With several, the stack is made of small services, and nothing marks one of them as far away.
    reason = "it is the one service that is called and calls no other, so it may stand for a model"
    return dict.fromkeys(ends if len(ends) == 1 else (), reason)


def places(services: Services, entry: str, callers: Collection[str]) -> dict[str, Place]:
    """`callers` are the services that call a provider."""
    far = _far_services(services, entry, callers)
    near = _reach(services, [entry], short_of=far)
    cloud = dict.fromkeys(_reach(services, far) - near, "only what is in the cloud uses it") | far
    shared = {source for name in cloud for source in _volumes(services[name])}
    sharing = [name for name in services if name not in cloud and shared & _volumes(services[name])]
    if tied := [name for name in sharing if name in near]:
        held = {name: f"{why}, but a volume is shared with {tied[0]}" for name, why in far.items()}
        cloud = {}
    else:
        held = {}
        cloud |= dict.fromkeys(sharing, "it shares a volume with what is in the cloud")

    def why_near(name: str) -> str:
        kind = _HELPERS if _is_a_proxy(services, name) else _kind(name, services[name])
        if name == entry:
            return "requests enter here"
        if name in callers:
            return "it calls a provider across the link"
        return held.get(name) or _WHY_NEAR.get(kind) or "nothing suggests that it runs elsewhere"

    return {name: Place(name in cloud, cloud.get(name) or why_near(name)) for name in services}


def _volumes(service: dict[str, Any]) -> set[str]:
    return {v["source"] for v in service.get("volumes", []) if v["type"] == "volume" and "source" in v}
