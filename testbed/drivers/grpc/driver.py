"""gRPC: one call, with one message or a stream of them each way."""

import re
from base64 import b64decode
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import chain
from time import monotonic
from typing import Any
from urllib.parse import quote, urlsplit

import gevent
import grpc
from google.protobuf import json_format
from google.protobuf.message import DecodeError

from testbed.drivers.connections import read_certificates
from testbed.drivers.driver import LARGEST_BODY, Driver, Reply, StreamSoFar
from testbed.drivers.grpc.channel import Channel, start_grpc
from testbed.drivers.grpc.reflection import reflect
from testbed.drivers.network import Network
from testbed.drivers.speaking import Speaker
from testbed.drivers.stopwatch import Stopwatch
from testbed.history.causes import UNFIT_REQUEST
from testbed.spec.requests import Step
from testbed.wire.load import DESCRIBED
from testbed.workload.failures import Failure, failure_of
from testbed.workload.messages import Exchange, MessageTemplate
from testbed.workload.placeholders import Base64, Values, to_json
from testbed.workload.protobuf.calls import first_messages
from testbed.workload.protobuf.methods import Method, compiled, method_in
from testbed.workload.protobuf.values import from_wire, to_wire
from testbed.workload.speech.transcript import Transcript
from testbed.workload.streams.excerpts import Sought
from testbed.workload.streams.framing import as_server_sent
from testbed.workload.streams.stream import Stream

# As google.rpc.Code maps them. Any other is 500.
_STATUSES = {
    **dict.fromkeys(("INVALID_ARGUMENT", "FAILED_PRECONDITION", "OUT_OF_RANGE"), 400),
    "UNAUTHENTICATED": 401,
    "PERMISSION_DENIED": 403,
    "NOT_FOUND": 404,
    "ALREADY_EXISTS": 409,
    "ABORTED": 409,
    "RESOURCE_EXHAUSTED": 429,
    "CANCELLED": 499,
    "UNIMPLEMENTED": 501,
    "UNAVAILABLE": 503,
    "DEADLINE_EXCEEDED": 504,
}
_NOT_ASCII = re.compile(r"[^ -~]+")


class GrpcDriver(Driver[Exchange]):
    def __init__(self, network: Network, reuse: bool) -> None:
        super().__init__(network, reuse)
        start_grpc()
        self._kept: dict[object, Channel] = {}
        self._methods: dict[str, Method] = {}  # By URL.

    def prepare(self, step: Step, sought: Sought) -> Callable[[Values], Exchange]:
        template = MessageTemplate(step, sought)
        read_certificates(self._network, template.server, "h2")
        if step.proto is not None:
            self._methods[step.url] = method_in(compiled(step.proto)[0], step.url)

        def render(values: Values) -> Exchange:
            if step.url not in self._methods and (described := values.saved.get(DESCRIBED + step.url)):
                self._methods[step.url] = method_in(b64decode(described), step.url)
            return template.render(values)

        return render

    def describe(self, step: Step, values: Values) -> bytes:
        """As `_reflect`. A ValueError if the call does not fit, unless it awaits an earlier step's value."""
        template = MessageTemplate(step)
        unknown = {name: "saved" for name in template.placeholders.names if not _has(values, name)}
        exchange = template.render(values._replace(saved=values.saved | unknown))
        descriptors = self._reflect(exchange)
        if not unknown:
            first_messages(exchange, self._methods[step.url])
        return descriptors

    def _reflect(self, exchange: Exchange) -> bytes:
        """The descriptors of its service, by reflection. Raises Failure."""
        try:
            with self._channel(exchange) as channel:
                descriptors = reflect(channel, exchange.target.split("/")[1], _metadata(exchange))
            self._methods[exchange.step.url] = method_in(descriptors, exchange.step.url)
        except grpc.RpcError as error:
            raise Failure(f"reflection failed with {error.code().name}") from error
        except ValueError as error:
            raise Failure(str(error), generator_fault=True) from error
        return descriptors

    def send(self, exchange: Exchange, on_stream: Callable[[StreamSoFar], None], watch: Stopwatch) -> Reply:
        began, watch.host = monotonic(), exchange.server.host
        if exchange.step.url not in self._methods:  # In `setup`. A load's are described before it begins.
            self._reflect(exchange)
        method = self._methods[exchange.step.url]
        try:
            first = first_messages(exchange, method)
        except ValueError as error:
            raise Failure(f"{UNFIT_REQUEST}: {error}", generator_fault=True) from error
        try:
            with self._channel(exchange) as channel:
                return _call(channel, exchange, method, first, began, on_stream)
        except grpc.RpcError as error:
            body = to_json({"error": error.details() or "", "code": error.code().name})[:LARGEST_BODY]
            return Reply(_STATUSES.get(error.code().name, 500), _headers(error), body, False)
        except (DecodeError, json_format.Error, TypeError) as error:
            raise Failure(f"the reply is no {method.reply.DESCRIPTOR.full_name}") from error

    @contextmanager
    def _channel(self, exchange: Exchange) -> Iterator[Channel]:
        """grpcio says UNAVAILABLE both where a server declines and where none was reached."""
        named = (value for name, value in exchange.headers.items() if name.lower() == "host")
        key = (exchange.server, next(named, urlsplit(exchange.step.url).netloc))
        channel = self._kept.get(key)
        if channel is None or channel.failure:
            if channel is not None and not channel.calls:
                gevent.spawn(self._kept.pop(key).close)
            try:
                channel = Channel(self._network, *key)
            except OSError as error:
                raise failure_of(error) from error
            self._kept |= {key: channel} if self._reuse else {}
        channel.calls += 1
        try:
            yield channel
        except grpc.RpcError as error:
            if error.code() is grpc.StatusCode.UNAVAILABLE:
                if (error.details() or "").startswith("failed to connect to all addresses"):
                    is_known = channel.failure and str(channel.failure) != "cut short"
                    channel.failure = channel.failure if is_known else Failure("the gRPC handshake failed")
                if channel.failure:
                    raise Failure(str(channel.failure), channel.failure.generator_fault) from error
            raise
        finally:
            channel.calls -= 1
            if not channel.calls and channel is not self._kept.get(key):
                gevent.spawn(channel.close)


def _call(
    channel: Channel,
    exchange: Exchange,
    method: Method,
    first: list[bytes],
    began: float,
    on_stream: Callable[[StreamSoFar], None],
) -> Reply:
    requests: bytes | Iterator[bytes] = iter(first) if method.takes_a_stream else first[0]
    reader: Stream | Transcript | None = None
    speaker = None
    if exchange.speech:
        reader = Transcript(exchange.reading, began)
        speaker = Speaker(exchange.speech, reader, began)
        requests = chain(first, (to_wire(message, method.request) for message in speaker.messages()))
    elif method.gives_a_stream and exchange.step.stream is not False:
        reader = Stream(exchange.reading)
    if reader:
        on_stream(reader)
    call, body = channel.call(exchange.target, requests, _metadata(exchange)), ""
    try:
        for data in call:
            body = from_wire(data, method.reply)
            if isinstance(reader, Transcript):
                reader.add(body, monotonic())
            elif reader:
                reader.feed(as_server_sent(body), monotonic())
    finally:
        call.cancel()
    if reader is None:
        return Reply(200, _headers(call), body[:LARGEST_BODY], len(body) > LARGEST_BODY)
    text, said = reader.close(), reader.record()
    whole_at = speaker.whole_at if speaker else None
    return Reply(200, _headers(call), text, reader.truncated, said.get("events"), said.get("raw"), whole_at)


def _has(values: Values, name: str) -> bool:
    try:
        values.named(name)
    except ValueError:
        return False
    return True


def _metadata(exchange: Exchange) -> dict[str, str]:
    headers = {name.lower(): value for name, value in exchange.headers.items() if name.lower() != "host"}
    return {name: _NOT_ASCII.sub(lambda found: quote(found[0]), value) for name, value in headers.items()}


def _headers(call: Any) -> dict[str, str]:
    metadata = (*(call.initial_metadata() or ()), *(call.trailing_metadata() or ()))
    headers = {name: value if isinstance(value, str) else str(Base64.of(value)) for name, value in metadata}
    return headers | {"grpc-status": str(call.code().value[0])}
