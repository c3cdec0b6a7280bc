"""Holds a system up with no load, and switches faults on and off as it is told."""

import json
import queue
import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from testbed.faults.occurrence import Fault
from testbed.rig.child import Child, start_module
from testbed.rig.stage import Stage
from testbed.rig.timeline import inject
from testbed.wire.proxies import RelayIn


class Live:
    """Each order is answered by one event: a fault's own, or `answer`."""

    def __init__(self, stage: Stage) -> None:
        self._stage, self._control = stage, stage.control
        self._switches: dict[int, threading.Event] = {}

    def hold(self) -> None:
        stage = self._stage
        stage.start_services()
        self._answer({"saved": stage.run_setup() if stage.condition.setup else {}})
        stage.links.restart_traces(self._control.now())
        actions: dict[str, Callable[[Any], None]] = {
            "begin": self._begin,
            "end": self._end,
            "open": self._open,
        }
        while True:
            self._control.sleep(0)
            with suppress(queue.Empty):
                ((action, order),) = json.loads(self._control.orders.get(timeout=0.1)).items()
                actions[action](order)

    def _answer(self, answer: dict[str, Any]) -> None:
        self._control.emit_line(json.dumps({"type": "answer"} | answer).encode() + b"\n")

    def _begin(self, order: Any) -> None:
        fault = Fault.model_validate(order)
        off = self._switches[fault.id] = threading.Event()

        def last() -> None:
            while not off.wait(0.1):
                self._control.sleep(0)

        self._control.spawn(partial(inject, self._stage, fault, last))

    def _end(self, number: int) -> None:
        self._switches.pop(number).set()

    def _open(self, order: dict[str, Any]) -> None:
        """A port on the host's loopback, from which a service is reached as from `site`."""
        stage = self._stage
        target = stage.resolver.find(order["service"], order["site"])
        assert target is not None
        try:
            listener = socket.create_server(("127.0.0.1", order["listen"]))
        except OSError as error:
            self._answer({"refused": f"cannot listen on 127.0.0.1:{order['listen']}: {error.strerror}"})
            return
        with listener, stage.fabric.add_host(order["site"]).namespace.entered():
            route = RelayIn(listener=listener.fileno(), host=target.address, port=order["port"])
            relay = start_module(
                "testbed.rig.proxies.relay", json.dumps(route), descriptors=[listener.fileno()]
            )
            stage.callback(Child[None, None](self._control, "relay", relay).close)
            self._answer({"port": listener.getsockname()[1]})
