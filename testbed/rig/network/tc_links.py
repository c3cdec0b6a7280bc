"""The `tc` engine: links shaped by the kernel's netem."""

from contextlib import ExitStack
from functools import cache

from testbed.errors import RigError
from testbed.history.traffic import LinkCounters
from testbed.rig.control import Control
from testbed.rig.network.fabric import Fabric
from testbed.rig.network.interface_counters import interface_counters
from testbed.rig.network.link_state import LinkState
from testbed.rig.network.tc_chain import TcChain
from testbed.spec.links import Link
from testbed.spec.traces import Trace


class TcLinks(ExitStack):
    def __init__(self, control: Control, fabric: Fabric, links: dict[str, Link]) -> None:
        super().__init__()
        self._control, self._fabric, self._links = control, fabric, links
        self._chains: dict[str, TcChain] = {}

    def start(self, seed: int) -> None:
        for number, (name, link) in enumerate(self._links.items()):
            self._control.sleep(0)
            self._chains[name] = self.enter_context(TcChain(self._fabric, name, link, f"wire{number}"))
            self._chains[name].build()

    def ends(self, link: str) -> list[tuple[str, str]]:
        return [
            (site, self._chains[link].interface) for site in (self._links[link].near, self._links[link].far)
        ]

    def apply(self, states: dict[str, LinkState]) -> None:
        for link, state in states.items():
            for shaper in (state.up, state.down):
                if state.radio or shaper.trace or shaper.reorder or shaper.outage not in (None, "drop"):
                    raise RigError(f"netem cannot do what the link {link} asks for; use `engine: packet`")
        for link, state in states.items():
            self._chains[link].prepare(state)
        for link in states:
            self._chains[link].change()
        for link in states:
            self._chains[link].confirm()

    def add_traces(self, traces: dict[str, Trace]) -> None:
        """It replays none."""

    def restart_traces(self, origin: float) -> None:
        """It replays none."""

    def read(self, links: list[str]) -> dict[str, LinkCounters]:
        counters_of = cache(interface_counters)  # The copies of a link share their far router.
        return {link: self._chains[link].read(counters_of) for link in links}
