"""`count`: copies of a site, each with its own link and its own services."""

from collections.abc import Container

from testbed.spec.base import Problem
from testbed.spec.links import Link
from testbed.spec.services import Dependency, Service
from testbed.spec.sites import Site

_LONGEST_NAME = 63


class Copies:
    def __init__(self, counts: dict[str, int]) -> None:
        self._counts = {site: count for site, count in counts.items() if count > 1}

    def _named(self, name: str, site: str) -> list[str]:
        if site not in self._counts:
            return [name]
        return [f"{name}-{number}" for number in range(1, self._counts[site] + 1)]

    def _keys(self, name: str, service: Service) -> dict[str, str]:
        """A service's key on each site that runs it."""
        sites = self._named(service.site, service.site)
        return {site: name if len(sites) == 1 else f"{name}.{site}" for site in sites}

    def sites(self, sites: dict[str, Site]) -> dict[str, Site]:
        for name in sites:
            _require_free(self._named(name, name), name, sites, "sites", name, "count")
        return {copy: site for name, site in sites.items() for copy in self._named(name, name)}

    def links(self, links: dict[str, Link]) -> dict[str, Link]:
        for site in self._counts:
            own = [name for name, link in links.items() if site in (link.near, link.far)]
            if len(own) > 1:
                reason = f"a site with copies has one link, and this has {' and '.join(own)}"
                raise Problem(reason, "sites", site, "count")
        copied = {}
        for name, link in links.items():
            if link.near in self._counts and link.far in self._counts:
                raise Problem(f"only one end of the link {name} can have copies", "sites", link.far, "count")
            end, site = ("far", link.far) if link.far in self._counts else ("near", link.near)
            _require_free(self._named(name, site), name, links, "sites", site, "count")
            for key, copy in zip(self._named(name, site), self._named(site, site), strict=True):
                copied[key] = link.model_copy(update={end: copy})
        return copied

    def services(self, services: dict[str, Service]) -> tuple[dict[str, Service], dict[str, str]]:
        """All the services, and the scenario's name for each that is a copy."""
        copied = {}
        names: dict[str, str] = {}
        for name, service in services.items():
            keys = self._keys(name, service)
            _require_free(list(keys.values()), name, services, "services", name)
            for site, key in keys.items():
                depends_on: dict[str, Dependency] = {}
                for other, dependency in service.depends_on.items():
                    theirs = self._keys(other, services[other])
                    depends_on |= dict.fromkeys(
                        [theirs[site]] if site in theirs else theirs.values(), dependency
                    )
                copied[key] = service.model_copy(update={"site": site, "depends_on": depends_on})
                names |= {key: name} if key != name else {}
        return copied, names


def _require_free(copies: list[str], name: str, taken: Container[str], *location: str) -> None:
    for copy in copies if copies != [name] else ():
        if copy in taken:
            raise Problem(f"a copy would be named {copy}, which is taken", *location)
        if len(copy) > _LONGEST_NAME:
            raise Problem(
                f"a copy would be named {copy}, which is over {_LONGEST_NAME} characters", *location
            )
