"""The driver for each scheme that a URL may have. An extra is imported only where it is used."""

from collections.abc import Callable
from pkgutil import resolve_name
from typing import Any

from testbed.drivers.driver import Driver
from testbed.drivers.http.driver import HttpDriver
from testbed.drivers.network import Network
from testbed.spec.urls import SCHEMES, Transport

MakeDriver = Callable[[Network, bool], Driver[Any]]


def _imported(name: str) -> MakeDriver:
    return lambda network, reuse: resolve_name(name)(network, reuse)


_BY_TRANSPORT: dict[Transport, MakeDriver] = {
    "http": HttpDriver,
    "websocket": _imported("testbed.drivers.websocket.driver:WebSocketDriver"),
    "grpc": _imported("testbed.drivers.grpc.driver:GrpcDriver"),
    "mqtt": _imported("testbed.drivers.mqtt.driver:MqttDriver"),
}
DRIVERS = {name: _BY_TRANSPORT[scheme.transport] for name, scheme in SCHEMES.items()}
