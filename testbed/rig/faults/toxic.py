"""`toxic`: one of Toxiproxy's."""

from collections.abc import Iterator
from contextlib import contextmanager

from testbed.faults.toxic import Toxic
from testbed.rig.faults.injection import Injection
from testbed.rig.proxies.toxiproxy_client import ToxicSettings, set_toxic
from testbed.rig.stage import Stage


def settings_of(spec: Toxic) -> ToxicSettings:
    return ToxicSettings(spec.type, spec.stream, spec.toxicity, spec.attributes)


def rehearse(stage: Stage, spec: Toxic) -> None:
    """An older server lacks some toxics. The copies' servers are all the same program."""
    server = stage.fronts.with_toxiproxy(spec)[0].toxiproxy
    server.require(settings_of(spec))
    set_toxic([server], "rehearsal", settings_of(spec))
    set_toxic([server], "rehearsal", None)


@contextmanager
def apply(injection: Injection, spec: Toxic) -> Iterator[None]:
    fronts, name = injection.stage.fronts.with_toxiproxy(spec), f"fault{injection.fault.id}"
    servers = [front.toxiproxy for front in fronts]
    servers[0].require(settings_of(spec))  # A held system's faults have no rehearsal.
    before = sum(front.packets() for front in fronts)
    set_toxic(servers, name, settings_of(spec))
    yield
    injection.touched["packets"] = sum(front.packets() for front in fronts) - before
    set_toxic(servers, name, None)
