"""What can be asked of a trial that is held: faults, and ways in from the host."""

import json
import socket
from contextlib import ExitStack, suppress

from testbed.errors import InputError
from testbed.faults.occurrence import Fault
from testbed.rig.child import Child, start_module
from testbed.rig.control import Interrupted
from testbed.rig.faults import FaultFailed, applied
from testbed.rig.faults.injection import Injection
from testbed.rig.stage import Stage
from testbed.spec.suggest import unknown
from testbed.spec.traces import Trace
from testbed.wire.orders import Open
from testbed.wire.proxies import RelayIn

_WAIT_FOR_ERRANDS = 5  # Long enough to hear of a command that fails, and no bar to one that runs on.


class OnDemand(ExitStack):
    def __init__(self, stage: Stage) -> None:
        super().__init__()
        self._stage, self._control = stage, stage.control
        self._active: dict[int, tuple[Injection, ExitStack]] = {}
        self.callback(self._abandon_faults)

    def apply(self, fault: Fault, traces: dict[str, Trace]) -> None:
        self._control.sleep(0)
        self._stage.network.links.add_traces(traces)
        injection, lifting = Injection(self._stage, fault), ExitStack()
        lifting.enter_context(applied(injection))
        self._active[fault.id] = injection, lifting

    def lift(self, fault_id: int) -> dict[str, int]:
        self._control.sleep(0)
        injection, lifting = self._active.pop(fault_id)
        lifting.close()
        self._control.wait_for(lambda: not any(e.is_alive() for e in injection.errands), _WAIT_FOR_ERRANDS)
        if injection.failures:
            raise FaultFailed(injection.failures[0])
        return dict(injection.touched)

    def _abandon_faults(self) -> None:
        """As a timeline's are when it is interrupted: what they started ends, and nothing is restored."""
        for _, lifting in self._active.values():
            with suppress(Interrupted), lifting:
                raise Interrupted

    def open(self, order: Open) -> int:
        network = self._stage.network
        target = network.resolver.find(order.service, order.site)
        if target is None:
            raise InputError(unknown("service", order.service, network.service_hosts))
        try:
            listener = socket.create_server(("127.0.0.1", order.listen))
        except OSError as error:
            raise InputError(f"cannot listen on 127.0.0.1:{order.listen}: {error.strerror}") from error
        with listener, network.fabric.add_host(order.site).namespace.entered():
            route = RelayIn(listener=listener.fileno(), host=target.address, port=order.port)
            relay = start_module(
                "testbed.rig.proxies.relay", json.dumps(route), descriptors=[listener.fileno()]
            )
            self.callback(Child[None, None](self._control, "relay", relay).close)
            port: int = listener.getsockname()[1]
            return port
