"""Which of a request's keys mean something under each kind of URL."""

import re
from collections.abc import Mapping
from typing import Any

from testbed.spec.base import Problem
from testbed.spec.urls import SCHEMES, Transport, topic_of, transport_of

SPEECH_PROTOCOLS = ("vosk", "sherpa-onnx", "deepgram", "whisper-live")
MQTT_ACCOUNT = ("username", "password")  # Its only `headers`.

_ONLY_FOR: dict[str, tuple[Transport, ...]] = {
    "method": ("http",),
    "redirects": ("http",),
    "form": ("http",),
    "files": ("http",),
    "audio": ("websocket", "grpc"),
    "body": ("http", "websocket", "mqtt"),
    "stream": ("http", "websocket", "grpc"),
    "proto": ("grpc",),
    "qos": ("mqtt",),
}


def check_keys(given: Mapping[str, Any], url: str) -> None:
    """`given` holds those that differ from their defaults."""
    transport, protocol = transport_of(url), given.get("protocol")
    only_for = _ONLY_FOR | {"protocol": ("websocket" if protocol in SPEECH_PROTOCOLS else "http",)}
    for key in given:
        if transport not in only_for.get(key, (transport,)):
            schemes = [f"{name}://" for name, scheme in SCHEMES.items() if scheme.transport in only_for[key]]
            subject = f"{protocol} is" if key == "protocol" else "is"
            raise Problem(f"{subject} only for a URL that begins with {' or '.join(schemes)}", key)
    if transport == "mqtt":
        check_mqtt(given.get("headers", {}), url)
    if transport == "grpc":
        _check_grpc(given.get("headers", {}), url)
    if protocol in SPEECH_PROTOCOLS:
        _check_speech_protocol(given, str(protocol))
    if given.get("stream") is False and ("audio" in given or protocol):
        raise Problem("the transcript of `audio` is always read as a stream", "stream")
    if given.keys() >= {"audio", "stream"} and getattr(given["stream"], "event", None):
        raise Problem("is not for a transcript; `text` can pick its messages out", "stream", "event")


def check_mqtt(headers: Mapping[str, str], url: str) -> None:
    if not topic_of(url):
        raise Problem("needs a topic, as in mqtt://broker/clinic/readings", "url")
    if "?" in url:
        raise Problem("has no query: `qos` is a key of its own, and a ? in a topic is written %3F", "url")
    for name in headers:
        if name.lower() not in MQTT_ACCOUNT:
            raise Problem("MQTT has no headers but `username` and `password`", "headers", name)
    if headers and "username" not in map(str.lower, headers):
        raise Problem("a `password` needs a `username`", "headers")


def _check_grpc(headers: Mapping[str, str], url: str) -> None:
    if not re.fullmatch(r"\w+://[^/]+/[A-Za-z0-9_.]+/[A-Za-z0-9_]+", url):
        raise Problem(
            "needs a method, as in grpc://triton:8001/inference.GRPCInferenceService/ModelInfer", "url"
        )
    for name in headers:
        if not re.fullmatch(r"[A-Za-z0-9_.-]+", name):
            raise Problem("a name in gRPC's metadata is letters, digits, _, . and -", "headers", name)


def _check_speech_protocol(given: Mapping[str, Any], protocol: str) -> None:
    if "body" in given or not isinstance(given.get("json", {}), dict):
        key = "body" if "body" in given else "json"
        raise Problem(f"{protocol} takes its settings as keys and values under `json`", key)
    if "model" in given and protocol in ("vosk", "sherpa-onnx"):
        raise Problem(f"{protocol} has the one model that its server was started with", "model")
