"""Which services a fault can keep from their work. It asks what a fault does, and never which kind it is."""

from testbed.faults.base import FaultKind
from testbed.plan import Condition
from testbed.spec.topology import paths_from


class Reach:
    """All names are the scenario's, each of which covers its copies."""

    def __init__(self, condition: Condition) -> None:
        self._condition = condition
        self.site_of = {self.name(k): condition.sites[s.site].group for k, s in condition.services.items()}
        # Each load's site, with a service that it asks.
        self._ways_in = {
            (load.site, self.name(key))
            for load in condition.loads
            for url in load.urls()
            for key in condition.services_at(url)
        }
        # A locustfile with no `url` may ask any.
        self._ways_in |= {(d.site, name) for d in condition.loads if not d.urls() for name in self.site_of}
        self.entries = {service for _, service in self._ways_in}
        self.witnesses = {
            self.name(key)
            for load in condition.loads
            if load.verify
            for key in condition.services_at(load.verify.url)
        }

    def name(self, key: str) -> str:
        return self._condition.copies.get(key, key)

    def of(self, spec: FaultKind) -> frozenset[str]:
        if spec.target_kind == "service":
            return frozenset([spec.target])
        if spec.target_kind == "load":
            return frozenset(self.entries)
        if self._harms_its_site(spec):
            return frozenset(name for name, site in self.site_of.items() if site == spec.target)
        starts = {site for site, _ in self._ways_in} | {self.site_of[entry] for entry in self.entries}
        return frozenset(
            name for name, site in self.site_of.items() if any(self._parts(spec, a, site) for a in starts)
        )

    def shuts_an_entry(self, spec: FaultKind) -> bool:
        """Whether it stands between a load and the system, where the system can do nothing about it."""
        if spec.target_kind in ("service", "load"):
            return not self.entries.isdisjoint(self.of(spec))
        if self._harms_its_site(spec):
            return any(spec.target in (site, self.site_of[entry]) for site, entry in self._ways_in)
        return any(self._parts(spec, site, self.site_of[entry]) for site, entry in self._ways_in)

    @staticmethod
    def _harms_its_site(spec: FaultKind) -> bool:
        return spec.target_kind == "site" and (spec.stops_processes or spec.competes_for_resources)

    def _parts(self, spec: FaultKind, near: str, far: str) -> bool:
        """Whether a fault on a link, or on a site's dealings with others, lies between two sites."""
        if spec.target_kind == "site":
            return near != far and spec.target == near
        condition = self._condition
        paths = paths_from(condition.sites_named(near)[0], condition.links)
        crossed = paths.get(condition.sites_named(far)[0], [])
        return any(condition.links[link].group == spec.target for link in crossed)
