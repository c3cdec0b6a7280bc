"""A trial's whole network: routers, links, a host for each service and each load's site, and their names."""

from contextlib import ExitStack
from dataclasses import dataclass

from testbed.rig.control import Control
from testbed.rig.network.calls import CallWatch
from testbed.rig.network.deciphered import Deciphered
from testbed.rig.network.fabric import GENERATOR_SETTINGS, Fabric, Host
from testbed.rig.network.links import Links
from testbed.rig.network.namespace import Namespace
from testbed.rig.network.resolver import Resolver
from testbed.rig.network.undeclared import UndeclaredWatch
from testbed.wire.trials import System, Trial


@dataclass(frozen=True)
class Network:
    fabric: Fabric
    links: Links
    resolver: Resolver
    service_hosts: dict[str, Host]
    load_hosts: dict[str, Host]  # By site.
    deciphered: Deciphered


def build_network(
    made: ExitStack, control: Control, system: System, trial: Trial, namespaces: dict[str, Namespace]
) -> Network:
    """`namespaces` are the containers'. Other services are given new ones."""
    fabric = made.enter_context(Fabric(system))
    links = made.enter_context(
        Links(control, fabric, system.links, trial.traces, trial.seed, trial.needs.tracked_links)
    )
    links.start()
    services = {name: fabric.add_host(s.site, namespaces.get(name)) for name, s in system.services.items()}
    loads = {site: fabric.add_host(site) for site in dict.fromkeys(w.site for w in trial.workloads)}
    for host in loads.values():
        host.namespace.configure(GENERATOR_SETTINGS)
    resolver = made.enter_context(Resolver(control, system, trial.needs, fabric, services))
    made.enter_context(UndeclaredWatch(control, fabric, services))
    deciphered = made.enter_context(Deciphered())
    if system.may_make_calls:
        made.enter_context(CallWatch(control, services, system.ports, deciphered))
    return Network(fabric, links, resolver, services, loads, deciphered)
