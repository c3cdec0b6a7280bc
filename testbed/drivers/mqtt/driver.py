"""MQTT: a request is a message that is published, and its reply is the broker's acknowledgement."""

from collections.abc import Callable
from functools import partial

import gevent
from gevent.event import AsyncResult
from paho.mqtt.enums import MQTTErrorCode

from testbed.drivers.connections import connect, read_certificates
from testbed.drivers.driver import Driver, Reply, StreamSoFar
from testbed.drivers.mqtt.client import Client, Refused
from testbed.drivers.network import Network
from testbed.drivers.stopwatch import Stopwatch
from testbed.spec.requests import Step
from testbed.spec.transports import MQTT_ACCOUNT
from testbed.workload.failures import Failure, failure_of
from testbed.workload.messages import Exchange, as_bytes
from testbed.workload.placeholders import Values
from testbed.workload.streams.excerpts import Sought
from testbed.workload.topics import TopicTemplate

_DEFAULT_QOS = 1
_BEFORE_RECONNECTING = 1


class _Publisher:
    """One client. If it `resumes`, it reconnects, and sends again what was not acknowledged."""

    def __init__(self, client: Client, resumes: bool) -> None:
        self._client, self._resumes = client, resumes
        self._connected = AsyncResult()  # Holds None, or why it has given up.
        self._is_reconnecting = False
        self._waiting: dict[int, AsyncResult] = {}  # By message id, the same.
        client.on_publish = lambda _, __, number, ___, ____: self._acknowledge(number)
        self.running = gevent.spawn(self._run)

    def _acknowledge(self, number: int) -> None:
        if number in self._waiting:
            self._waiting[number].set(None)

    def _accepted(self) -> None:
        self._is_reconnecting = False
        self._connected.set(None)

    def _run(self) -> None:
        while True:
            try:
                self._client.serve(self._accepted)
            except (OSError, Failure) as error:
                failure = error if isinstance(error, Failure) else failure_of(error)
            has_worked = self._connected.ready() or self._is_reconnecting
            if self._connected.ready():
                self._connected = AsyncResult()
            if not (self._resumes and has_worked) or failure.generator_fault or isinstance(failure, Refused):
                for result in (self._connected, *self._waiting.values()):
                    if not result.ready():
                        result.set(failure)
                return
            self._is_reconnecting = True
            gevent.sleep(_BEFORE_RECONNECTING)

    def publish(self, topic: str, payload: bytes, qos: int) -> None:
        if self._is_reconnecting and not qos:
            raise Failure("not connected to the broker")
        if (failure := self._connected.get()) is not None:
            raise failure
        if self.running.dead:
            raise Failure("cut short")
        sent = self._client.publish(topic, payload, qos)
        if sent.rc == MQTTErrorCode.MQTT_ERR_QUEUE_SIZE:
            raise Failure("the generator ran out of MQTT message ids", generator_fault=True)
        self._waiting[sent.mid] = acknowledged = AsyncResult()
        try:
            if (failure := acknowledged.get()) is not None:
                raise failure
        finally:
            del self._waiting[sent.mid]


class MqttDriver(Driver[Exchange]):
    def __init__(self, network: Network, reuse: bool) -> None:
        super().__init__(network, reuse)
        self._kept: dict[object, _Publisher] = {}

    def prepare(self, step: Step, sought: Sought) -> Callable[[Values], Exchange]:
        template = TopicTemplate(step)
        read_certificates(self._network, template.server)
        return template.render

    def send(self, request: Exchange, on_stream: Callable[[StreamSoFar], None], watch: Stopwatch) -> Reply:
        watch.host = request.server.host
        account = {name: value for name, value in request.headers.items() if name.lower() in MQTT_ACCOUNT}
        publisher = self._kept.get(key := (request.server, *account.items()))
        if publisher is None or publisher.running.dead:
            client = Client(partial(connect, self._network, request.server), account, self._reuse)
            publisher = _Publisher(client, self._reuse)
            self._kept |= {key: publisher} if self._reuse else {}
        qos = _DEFAULT_QOS if request.step.qos is None else request.step.qos
        try:
            publisher.publish(request.target, as_bytes(request.message), qos)
        except Refused as refusal:
            return Reply(refusal.status, {}, str(refusal), False)
        finally:
            if not self._reuse:
                publisher.running.kill(block=False)
        return Reply(200, {}, "", False)
