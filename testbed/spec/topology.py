"""The sites and the link that every scenario has, and the way between any two sites."""

from testbed.spec.links import Link

DEVICE, CLOUD, UPLINK = "device", "cloud", "uplink"
# Every public name that the scenario lacks has this address. With none, a client that remembers an answer
# would fail at once in an outage, where in the field it would hang in connecting.
NOWHERE = "198.18.0.1"


def paths_from(site: str, links: dict[str, Link]) -> dict[str, list[str]]:
    """The links to cross, in order, from `site` to each site."""
    paths: dict[str, list[str]] = {site: []}
    frontier = [site]
    for here in frontier:
        for name, link in links.items():
            there = {link.near: link.far, link.far: link.near}.get(here)
            if there is not None and there not in paths:
                paths[there] = [*paths[here], name]
                frontier.append(there)
    return paths
