"""Waits until a service can take requests."""

import http.client
import socket
from collections.abc import Callable
from dataclasses import dataclass
from urllib.parse import urlsplit

from testbed.rig.control import Control
from testbed.rig.network.listeners import listening_addresses
from testbed.rig.network.resolver import ADDRESS as RESOLVER
from testbed.rig.runtime.supervisor import Supervisor
from testbed.spec.ports import HTTPS_PORT
from testbed.spec.quantities import format_duration
from testbed.wire.trials import System

# Services that wait for a database by crashing and restarting are common.
_MOST_EARLY_EXITS = 5
_PATIENCE_FOR_A_GUESS = 15.0


@dataclass(frozen=True)
class Probe:
    passes: Callable[[], bool]
    expectation: str
    step: float = 0.05
    guessed: bool = False  # Nobody said that it must pass, so it is given up quietly.


def await_ready(control: Control, supervisor: Supervisor, system: System) -> None:
    name, service = supervisor.name, supervisor.placement.service
    one_shot = system.is_job(name)
    ports = system.ports[name]
    probe = Probe(lambda: False, "finish") if one_shot else _probe(supervisor, system)
    began = control.now()
    local_only_since = began
    while not (supervisor.running and probe.passes()):
        if supervisor.has_ended and supervisor.exits[-1][0] == 0 and (one_shot or not ports):
            break
        if supervisor.has_ended or len(supervisor.exits) >= _MOST_EARLY_EXITS:
            raise supervisor.failure()
        now = control.now()
        if probe.guessed and now - began > _PATIENCE_FOR_A_GUESS:
            control.note(
                "readiness", f"{name} did not {probe.expectation}, and was taken as ready; set `ready`"
            )
            break
        hidden = _out_of_reach(
            supervisor, ports if service.ready.port is None else [*ports, service.ready.port]
        )
        if not hidden:
            local_only_since = now
        elif now - local_only_since > min(_PATIENCE_FOR_A_GUESS, service.ready.timeout / 2):
            raise supervisor.start_error(f"listens on {hidden} only; have it listen on 0.0.0.0")
        if now - began > service.ready.timeout:
            waited = format_duration(service.ready.timeout)
            raise supervisor.start_error(f"did not {probe.expectation} within {waited} (`ready.timeout`)")
        control.sleep(probe.step)
    supervisor.record("ready")


def note_restarts(control: Control, supervisor: Supervisor, system: System) -> None:
    """Records when a service is ready again after each restart, until the trial ends."""
    probe = _probe(supervisor, system)
    ready_after = len(supervisor.exits)
    while True:
        control.sleep(probe.step)
        exits = len(supervisor.exits)
        if exits > ready_after and supervisor.running and probe.passes():
            ready_after = exits
            supervisor.record("ready")


def _probe(supervisor: Supervisor, system: System) -> Probe:
    service, instance = supervisor.placement.service, supervisor.instance
    if (url := service.ready.http) is not None:
        return Probe(lambda: _answers(supervisor, url), f"answer {url}")
    if (port := service.ready.port) is not None:
        return Probe(lambda: _accepts(supervisor, port), f"listen on port {port}")
    check = service.healthcheck
    test = (check.test if check else None) or instance.health_test
    if test[1:] and not (check and check.disable):
        command = ["/bin/sh", "-c", " ".join(test[1:])] if test[0] == "CMD-SHELL" else test[1:]
        seconds = check.timeout if check else 30
        return Probe(lambda: instance.execute(command, seconds)[0] == 0, "pass its health check", step=0.25)
    ports = system.ports[supervisor.name]
    candidates = ports or instance.exposed_ports
    if supervisor.name in system.given_https and candidates in ([], [HTTPS_PORT]):  # HTTPS leads to any port.
        return Probe(lambda: _listens(supervisor), "listen on any port", guessed=not ports)
    if not candidates:
        return Probe(lambda: True, "start")
    listed = " or ".join(map(str, candidates))
    return Probe(
        lambda: any(_accepts(supervisor, p) for p in candidates),
        f"listen on port {listed}",
        guessed=not ports,
    )


def _listens(supervisor: Supervisor) -> bool:
    with supervisor.placement.host.namespace.entered():
        return any(not address.is_loopback for address, _ in listening_addresses())


def _out_of_reach(supervisor: Supervisor, ports: list[int]) -> str:
    """Where it listens on a port that takes no connection from the network, which is IPv4."""
    with supervisor.placement.host.namespace.entered():
        listening = listening_addresses()
    return " and ".join(
        f"[{address}]:{port} (IPv6)" if address.version == 6 else f"{address}:{port}"
        for address, port in listening
        if port in ports and str(address) not in ("0.0.0.0", RESOLVER) and not _accepts(supervisor, port)
    )


def _connect(supervisor: Supervisor, port: int, address: str | None) -> socket.socket:
    """From the service's own namespace, so that no link or fault stands in the way."""
    host = supervisor.placement.host
    with host.namespace.entered():
        return socket.create_connection((address or host.address, port), timeout=2)


def _accepts(supervisor: Supervisor, port: int, address: str | None = None) -> bool:
    try:
        _connect(supervisor, port, address).close()
    except OSError:
        return False
    return True


def _answers(supervisor: Supervisor, url: str) -> bool:
    parts = urlsplit(url)
    connection = http.client.HTTPConnection(parts.netloc)
    try:
        local = parts.hostname in ("localhost", "127.0.0.1")
        connection.sock = _connect(supervisor, parts.port or 80, "127.0.0.1" if local else None)
        connection.sock.settimeout(10)
        connection.request("GET", parts._replace(scheme="", netloc="").geturl() or "/")
        return connection.getresponse().status < 400
    except (OSError, http.client.HTTPException):
        return False
    finally:
        connection.close()
