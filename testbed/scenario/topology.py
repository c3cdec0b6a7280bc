"""Resolves sites and links: the profile first, and the scenario's own keys over it."""

from testbed.scenario.schema import Scenario
from testbed.spec.base import Problem
from testbed.spec.carrier import Carrier, require_hole_below
from testbed.spec.hardware import resolve_hardware
from testbed.spec.links import Link, LinkSpec, link_phrase, preset_shape
from testbed.spec.presets import link_presets
from testbed.spec.profile import Profile
from testbed.spec.sites import Site, SiteSpec
from testbed.spec.suggest import unknown
from testbed.spec.topology import CLOUD, DEVICE, UPLINK

MOST_SITES = 200


def resolve_sites(scenario: Scenario, profile: Profile) -> dict[str, Site]:
    sites = {}
    for name, spec in ({DEVICE: SiteSpec(), CLOUD: SiteSpec()} | scenario.sites).items():
        try:
            hardware = resolve_hardware(spec.hardware, profile.hardware if name == DEVICE else None)
        except ValueError as error:
            raise Problem(str(error), "sites", name, "hardware", "preset") from error
        sites[name] = Site(group=name, hardware=hardware, dns_cache=spec.dns_cache)
    if len(sites) + sum(spec.count - 1 for spec in scenario.sites.values()) > MOST_SITES:
        raise Problem(f"a scenario has at most {MOST_SITES} sites, copies included", "sites")
    return sites


def resolve_links(scenario: Scenario, profile: Profile, sites: dict[str, Site]) -> dict[str, Link]:
    links = {}
    for name, spec in ({UPLINK: LinkSpec()} | scenario.links).items():
        base = profile if name == UPLINK else Profile()
        label, shape, intermittent = base.link_label, base.link, base.intermittent
        if spec.profile is not None:
            try:
                preset, intermittent = link_phrase(spec.profile)
            except ValueError as error:
                raise Problem(str(error), "links", name, "profile") from error
            if preset is not None:
                label, shape = link_presets()[preset].label, preset_shape(preset)
        if spec.given():
            label = "custom" if label == "unshaped" else f"{label}, adjusted"
        between = spec.between or ((DEVICE, CLOUD) if name == UPLINK else None)
        if between is None:
            raise Problem("needs between: [near, far]", "links", name)
        for site in between:
            if site not in sites:
                raise Problem(unknown("site", site, sites), "links", name, "between")
        shape = shape.overridden(spec.given())
        require_hole_below(shape.mtu, spec.mtu_black_hole, "links", name, "mtu_black_hole")
        links[name] = Link(
            near=between[0],
            far=between[1],
            group=name,
            label=label,
            shape=shape,
            carrier=Carrier(**{key: getattr(spec, key) for key in Carrier.model_fields}),
            intermittent=intermittent if spec.intermittent is None else spec.intermittent,
            congestion=spec.congestion,
            engine=spec.engine,
        )
    _require_tree(sites, links)
    return links


def _require_tree(sites: dict[str, Site], links: dict[str, Link]) -> None:
    reached = {name: {name} for name in sites}
    for name, link in links.items():
        if link.far in reached[link.near]:
            raise Problem("closes a loop; sites and links must form a tree", "links", name)
        joined = reached[link.near] | reached[link.far]
        reached |= dict.fromkeys(joined, joined)
    for name in sites:
        if name not in reached[DEVICE]:
            raise Problem("no link joins this site to the others", "sites", name)
