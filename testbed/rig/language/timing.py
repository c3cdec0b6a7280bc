"""Puts the proxy before each model server on a board, and tells it what befalls that server."""

import json
import os
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import cast

from pyroute2 import NetlinkError

from testbed.history.generations import GenerationEvent
from testbed.rig.child import Child, start_module
from testbed.rig.control import Control
from testbed.rig.hardware.device import Device
from testbed.rig.hardware.devices import Devices
from testbed.rig.language.boards import board_of
from testbed.rig.language.crowding import Crowding
from testbed.rig.language.discovery import Found, find_servers
from testbed.rig.language.diversion import divert
from testbed.rig.network.listeners import listening_addresses
from testbed.rig.runtime.services import Services
from testbed.rig.runtime.supervisor import Supervisor
from testbed.wire.language import ServerFacts, TimingOrder, TimingReport

_LOOKING, _LOOKING_SHARE = 0.025, 0.01  # Of a core, at most, for looking through services' processes.
_FIRST_PORT = 61500  # Above those that the kernel hands out.


@dataclass
class _Server:
    service: Supervisor
    device: Device
    port: int  # The proxy's.
    facts: ServerFacts | None = None  # While its process lives.
    is_open: bool = False
    cores: int | None = None
    speed: float = 1
    oom_kills: int = 0


class ModelTiming(ExitStack):
    def __init__(self, control: Control, devices: Devices, services: Services) -> None:
        super().__init__()
        self._control = control
        # A scenario that gives its own `slowdown` has no calibration, and is paced by just that.
        self._watched = [
            (service, device)
            for device in devices.by_site.values()
            if device.hardware.calibration and not device.emulated
            for service in services.on_sites([device.site])
            if service.placement.service.work in (None, "language-model")
            and not (service.placement.service.builtin or service.placement.service.external)
        ]
        self._servers: dict[str, _Server] = {}
        self._crowding = {site: Crowding(device) for site, device in devices.by_site.items()}
        self._noted: set[str] = set()
        self._undivertible: set[str] = set()
        self._reporting = threading.Lock()
        self._started = self.enter_context(ExitStack())
        if self._watched:
            self.callback(control.spawn(self._watch).join, 5)

    @cached_property
    def _proxy(self) -> Child[TimingOrder, None]:
        process = start_module("testbed.rig.language.proxy")
        child = Child[TimingOrder, None](
            self._control, "language model proxy", process, priority=-10, consume=self._hear
        )
        self._started.callback(child.close)
        return child

    @contextmanager
    def crowded(self, site: str, share: float) -> Iterator[None]:
        """Other work wants this share of each of the site's cores."""
        self._crowding[site].pressures.append(share)
        try:
            yield
        finally:
            self._crowding[site].pressures.remove(share)

    def _watch(self) -> None:
        control, next_search = self._control, 0.0
        while True:
            if control.now() >= next_search:
                began = time.thread_time()
                self._search()
                next_search = control.now() + min(1, (time.thread_time() - began) / _LOOKING_SHARE)
            for name, server in self._servers.items():
                self._follow(name, server)
            control.sleep(_LOOKING)

    def _search(self) -> None:
        for service, device in self._watched:
            for found in find_servers(service.placement.group.processes()):
                name = f"{service.name}:{found.facts['port']}"
                server = self._servers.get(name) or self._divert(name, found, service, device)
                if server and server.facts is None:
                    server.facts = found.facts

    def _divert(self, name: str, found: Found, service: Supervisor, device: Device) -> _Server | None:
        if found.why_untimed or name in self._undivertible:
            self._note_untimed(service.name, found.why_untimed or "this kernel has no NAT in nftables")
            return None
        server = _Server(service, device, _FIRST_PORT + len(self._servers))
        try:
            divert(service.placement.host.namespace, found.facts["port"], server.port)
        except (NetlinkError, OSError):
            self._undivertible.add(name)
            return None
        self._servers[name] = server
        _ = self._proxy  # It starts while the server does.
        return server

    def _follow(self, name: str, server: _Server) -> None:
        if server.facts is None:
            return
        if not (server.service.running and os.path.exists(f"/proc/{server.facts['pid']}/cwd")):
            if server.is_open:
                self._proxy.ask({"do": "close", "server": name})
            server.facts, server.is_open, server.speed = None, False, 1
            self._occupy(server, None)
        elif not server.is_open:
            self._open(name, server, server.facts)
        elif (kills := server.device.oom.kills(server.service.name)) > server.oom_kills:
            # The victim was its runner. On the board, that would still have been at work.
            server.oom_kills = kills
            self._proxy.ask({"do": "lose", "server": name})
        elif (speed := self._speed(server)) != server.speed:
            server.speed = speed
            self._proxy.ask({"do": "speed", "server": name, "speed": speed})

    def _open(self, name: str, server: _Server, facts: ServerFacts) -> None:
        """Only once the server listens. Until then a caller is refused, as it would be."""
        namespace, hardware = server.service.placement.host.namespace, server.device.hardware
        with namespace.entered():
            addresses = [address for address, port in listening_addresses() if port == facts["port"]]
        if addresses and hardware.speed:
            self._proxy.ask(
                {
                    "do": "open",
                    "server": name,
                    "site": server.device.site,
                    "facts": facts,
                    "board": asdict(board_of(hardware, hardware.speed)),
                    "disk_rate": hardware.disk.read if hardware.disk else None,
                    "host_cores": len(server.device.cpus),
                    "namespace": f"/proc/{os.getpid()}/fd/{namespace.descriptor}",
                    "address": str(addresses[0]),
                    "port": server.port,
                }
            )
            server.is_open, server.oom_kills = True, server.device.oom.kills(server.service.name)

    def _speed(self, server: _Server) -> float:
        if server.service.is_paused:
            return 0
        timed = {each.service.name for each in list(self._servers.values())}
        share = self._crowding[server.device.site].share_left(server.cores, timed)
        return round(share / server.device.heat, 4)

    def _occupy(self, server: _Server, cores: int | None) -> None:
        with self._reporting:
            server.cores = cores if server.facts else None
            its_own = [each for each in list(self._servers.values()) if each.service is server.service]
            taken = [each.cores for each in its_own if each.cores is not None]
            server.device.occupy(server.service.name, sum(taken) if taken else None)

    def _hear(self, line: bytes) -> bool:
        message = json.loads(line)
        if "report" not in message:
            return False
        if self._control.stopped:
            return True
        report = cast(TimingReport, message)
        server = self._servers[report["server"]]
        service = server.service.name
        if report["report"] == "busy":
            self._occupy(server, report["cores"])
        elif report["report"] == "generated":
            about = {"type": "generation", "t": self._control.now(), "service": service}
            self._control.emit(
                cast(GenerationEvent, about | {"site": server.device.site} | report["generation"])
            )
        elif report["report"] == "untimed":
            self._note_untimed(service, report["why"])
        elif report["report"] == "broken":
            self._control.doubt("proxy_failed", f"the proxy before {service} failed a call: {report['why']}")
        else:
            detail = (
                f"{service} calls its own model, and its other code is not paced until the model has answered"
            )
            self._note("unpaced_caller", detail)
        return True

    def _note_untimed(self, service: str, why: str) -> None:
        detail = f"{service} could not be held to the board's time token by token: {why}"
        self._note("untimed_model", f"{detail}. It ran on paced cores, whose range is wider")

    def _note(self, kind: str, detail: str) -> None:
        if detail not in self._noted:
            self._control.note(kind, detail)
        self._noted.add(detail)
