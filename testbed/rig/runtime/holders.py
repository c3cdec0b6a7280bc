"""Holders: containers that do nothing, so that a service's network outlives the service.

Docker takes long to give a container a network, so a holder is kept from trial to trial. It moves to a new
namespace when it is told to, and so no socket, route or firewall rule of one trial is there in the next.
"""

import os
import secrets
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Any

import psutil

from testbed.errors import RigError
from testbed.rig.control import Control
from testbed.rig.network.namespace import Namespace
from testbed.rig.runtime.options import holder_config
from testbed.rig.tiny_programs import create_holder
from testbed.spec.services import Service

_SET_BY_THE_ENGINE = ("net.ipv4.ip_unprivileged_port_start", "net.ipv4.ping_group_range")
_MOVING_DEADLINE = 30


class Holder:
    def __init__(self, api: Any, tag: str, name: str, service: Service) -> None:
        self.service = service
        config = holder_config(service)
        self.hostname = service.hostname or name
        self.id = create_holder(
            api,
            tag,
            {"cap_drop": ["ALL"], "cap_add": ["SYS_ADMIN"]} | config,  # To make a namespace.
            name=f"{tag}_net_{name}_{secrets.token_hex(2)}",
            hostname=self.hostname,
            stdin_open=True,
            detach=True,
        )
        api.start(self.id)
        self.pid: int = api.inspect_container(self.id)["State"]["Pid"]
        if not self._is_running():
            raise RigError(
                "the Docker engine's processes are not visible from here; run testbed on the engine's host"
            )
        with closing(Namespace.of_process(self.pid)) as first:
            self._sysctls = first.settings(
                name.removeprefix("net.") for name in (*_SET_BY_THE_ENGINE, *config.get("sysctls", ()))
            )

    def _is_running(self) -> bool:
        with suppress(OSError):
            return self.id in Path(f"/proc/{self.pid}/cgroup").read_text()
        return False

    def suits(self, service: Service) -> bool:
        own = self.service
        return (holder_config(own), own.hostname) == (holder_config(service), service.hostname)

    def new_namespace(self, control: Control) -> Namespace:
        if not self._is_running():
            raise RigError("something removed a container of the rig's while it was in use")
        with closing(Namespace.of_process(self.pid)) as old:
            orders = os.open(f"/proc/{self.pid}/fd/0", os.O_WRONLY | os.O_NONBLOCK)
            with open(orders, "wb") as pipe:
                pipe.write(b"\n")
            before = os.fstat(old.descriptor).st_ino
            if not control.wait_for(
                lambda: os.stat(f"/proc/{self.pid}/ns/net").st_ino != before, _MOVING_DEADLINE, step=0.001
            ):
                raise RigError("this Docker engine does not let a container make a network namespace")
        namespace = Namespace.of_process(self.pid)
        namespace.configure(self._sysctls)
        return namespace


class Holders:
    def __init__(self, tag: str) -> None:
        self._tag = tag
        self._by_service: dict[str, Holder] = {}

    def keep_only(self, control: Control, api: Any, services: dict[str, Service]) -> None:
        """Leaves one that suits each of these services."""

        def start(name: str) -> None:
            control.phase("starting")  # Hundreds take minutes, and a silent rig is taken for dead.
            control.sleep(0)
            self._by_service[name] = Holder(api, self._tag, name, services[name])

        for name, holder in list(self._by_service.items()):
            if name not in services or not holder.suits(services[name]):
                api.remove_container(self._by_service.pop(name).id, force=True)
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(start, services.keys() - self._by_service.keys()))

    def of(self, service: str) -> Holder:
        return self._by_service[service]

    def new_namespaces(self, made: ExitStack, control: Control) -> dict[str, Namespace]:
        holders = self._by_service.items()
        return {name: made.enter_context(closing(holder.new_namespace(control))) for name, holder in holders}

    def engine_sees(self, mount_point: Path) -> bool:
        """A holder's parent is the process that starts containers."""
        for holder in self._by_service.values():
            with suppress(OSError, psutil.Error):
                theirs = f"/proc/{psutil.Process(holder.pid).ppid()}/root{mount_point}"
                return os.stat(theirs).st_dev == mount_point.stat().st_dev
            return False
        return True
