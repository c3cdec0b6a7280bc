"""What the rig must have in place, before the services start, for a fault to be applied."""

from collections.abc import Iterable, Mapping
from typing import Self

from testbed.spec.base import Model

ServicePort = tuple[str, int]


class Needs(Model):
    """Services and sites go by the scenario's names, so one name covers all of its copies."""

    http_proxies: frozenset[ServicePort] = frozenset()
    toxiproxies: frozenset[ServicePort] = frozenset()
    tracked_links: frozenset[str] = frozenset()  # Its connections are followed, and can be forgotten.
    # The rest are sites.
    volatile_disks: frozenset[str] = frozenset()  # Its disk can lose what was not synced.
    bounded_disks: frozenset[str] = frozenset()  # Its disk can be filled.
    other_work: frozenset[str] = frozenset()  # Other work can share its cores and memory.
    bounded_memory: frozenset[str] = frozenset()  # Its memory has a size, of which a part can be taken.
    pacing: frozenset[str] = frozenset()  # Its cores can be slowed.
    lookups: frozenset[str] = frozenset()  # Its loads ask the resolver, and are not told the addresses.
    clocks: frozenset[str] = frozenset()  # Its services read a wall clock that can be set back.

    @classmethod
    def union(cls, all_needs: Iterable["Needs"]) -> Self:
        listed = list(all_needs)
        return cls(**{key: frozenset().union(*(getattr(n, key) for n in listed)) for key in cls.model_fields})

    @classmethod
    def of_any_fault(
        cls, ports: Mapping[str, list[int]], sites: Iterable[str], links: Iterable[str] = ()
    ) -> Self:
        """For a system that is held up, whose faults are not known ahead. `ports` is by service."""
        known = frozenset((service, port) for service, used in ports.items() for port in used)
        everywhere = frozenset(sites)
        return cls(
            http_proxies=known,
            toxiproxies=known,
            volatile_disks=everywhere,
            other_work=everywhere,
            pacing=everywhere,
            clocks=everywhere,
            tracked_links=frozenset(links),
        )
