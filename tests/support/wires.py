"""A real link between two namespaces, built by the rig's own parts from a scenario's words."""

import io
import os
import socket
import tempfile
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path

import yaml
from pyroute2 import NetlinkError

from testbed.controller.trace_files import read_traces
from testbed.rig.control import Control, Interrupted
from testbed.rig.network.fabric import Fabric
from testbed.rig.network.links import Links
from testbed.rig.network.namespace import Namespace
from testbed.scenario.resolve import load_plan

SOCKET_DEADLINE = 60


@cache
def has_netem():
    if os.geteuid() != 0:
        return False
    namespace = Namespace.new()
    try:
        with namespace.netlink() as route, suppress(NetlinkError):
            route.tc("add", "netem", 1, 0x10000, delay=1)
            return True
        return False
    finally:
        namespace.close()


def link_scenario(link, timeline=(), **keys):
    return {
        "links": {"uplink": link},
        "services": {"app": {"command": "true", "site": "cloud"}},
        "load": {"url": "http://app:8000/", "rate": "1/s"},
        "duration": "60s",
        "timeline": [{"at": "0s"} | fault for fault in timeline],
    } | keys


def link_condition(link, timeline=(), **keys):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "scenario.yaml")
        path.write_text(yaml.safe_dump(link_scenario(link, timeline, **keys)))
        return load_plan(path).conditions["stressed"]


class Wire(ExitStack):
    """`up` runs from the host `near` to the host `far`. The timeline's faults wait to be switched on."""

    def __init__(self, link, timeline=(), seed=0):
        super().__init__()
        condition = link_condition(link, timeline)
        self.faults = condition.faults
        self.control = Control(io.BytesIO())
        try:
            self.fabric = self.enter_context(Fabric(condition))
            self.links = self.enter_context(
                Links(self.control, self.fabric, condition.links, read_traces(condition), seed)
            )
            self.callback(self.control.stop, Interrupted())
            self.links.start()
            self.near, self.far = self.fabric.add_host("device"), self.fabric.add_host("cloud")
        except BaseException:
            self.close()
            raise

    def hosts(self, direction):
        return (self.near, self.far) if direction == "up" else (self.far, self.near)

    def socket(self, host, kind=socket.SOCK_STREAM):
        with host.namespace.entered():
            made = self.enter_context(socket.socket(type=kind))
        made.settimeout(SOCKET_DEADLINE)
        made.bind((host.address, 0))
        return made

    def switch(self, number, active):
        self.links.set_active(["uplink"], self.faults[number], active)

    @contextmanager
    def fault(self, number):
        self.switch(number, True)
        yield
        self.switch(number, False)

    def sample(self):
        return self.links.sample(["uplink"])[0]
