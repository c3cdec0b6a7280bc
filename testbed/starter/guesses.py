"""Guesses at a system's shape: where requests enter, and which services would be in the cloud."""

import re
from collections.abc import Collection
from typing import Any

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
_USUAL_PORTS = {
    **dict.fromkeys(("nginx", "httpd", "caddy", "traefik"), 80),
    **dict.fromkeys(("localai", "llama", "webui"), 8080),
    "ollama": 11434,
}
_HTTP_PORTS = (80, 8000, 8080, 3000, 5000, 7860, 8501)
_NOT_HTTP = (22, 53, 443, 8443, 5678, 9229)  # SSH, DNS, TLS and debuggers.
_LOCAL_URL = re.compile(r"https?://(?:localhost|127\.0\.0\.1|0\.0\.0\.0)(?::(\d{1,5}))?(/[\w./-]*)?")


def _looks_like(kind: re.Pattern[str], name: str, service: dict[str, Any]) -> bool:
    return kind.search(f"{name} {str(service.get('image', '')).partition(':')[0]}".lower()) is not None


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
    ports = service.get("expose") or checked_port
    usual = [port for word, port in _USUAL_PORTS.items() if _looks_like(_any_of(word), name, service)]
    port = min(ports or usual or [8000], key=lambda port: (port not in _HTTP_PORTS, port in _NOT_HTTP))
    return port, checked[2] or "/" if checked and checked_port == [port] else "/"


def cloud_services(services: Services, entry: str) -> list[str]:
    """Model servers or, if there are none, the HTTP services at the end of the chain of calls."""
    others = [name for name in services if name != entry and not _looks_like(_STORES, name, services[name])]
    cloud = {name for name in others if _looks_like(_MODELS, name, services[name])}
    if not cloud:
        called = {other for name in _reach(services, [entry]) for other in _calls(services, name)}
        cloud = {name for name in others if name in called and len(_reach(services, [name])) == 1}
    # What only they use goes with them, and so does whatever shares a volume with them.
    near = _reach(services, [entry], short_of=cloud)
    cloud |= _reach(services, cloud) - near
    shared = {source for name in cloud for source in _volumes(services[name])}
    if any(shared & _volumes(services[name]) for name in near):
        return []
    return [name for name in services if name in cloud or shared & _volumes(services[name])]


def _volumes(service: dict[str, Any]) -> set[str]:
    return {v["source"] for v in service.get("volumes", []) if v["type"] == "volume" and "source" in v}
