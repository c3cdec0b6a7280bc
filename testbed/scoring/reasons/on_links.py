"""Says what was wrong with a link, or a lookup, that requests were put down to."""

from collections import Counter
from statistics import median

from testbed.scoring.journeys.journeys import Journeys
from testbed.scoring.journeys.links import FULL, Traffic, Way
from testbed.scoring.journeys.visits import Visit
from testbed.scoring.reasons.blame import Blame
from testbed.scoring.reasons.phrases import name_of, seconds, under, usual
from testbed.scoring.reasons.strain import fault_over
from testbed.scoring.recording.calls.edges import Ended
from testbed.scoring.result import Reason
from testbed.scoring.spans import Span
from testbed.spec.quantities import format_bit_rate, format_share, format_size

_BLOCKED = {
    "mtu": "the packets that were too large for its path",
    "nat": "the packets of connections that its NAT had forgotten",
    "data_cap": "packets, as its data had run out",
    "portal": "packets, as a sign-in page stood in the way",
}
_BULKY = 10_000  # Bytes.
_LONG = 1.3  # Times what its round trips take. A wait that is no longer is not the losses' doing.


def on_link(journeys: Journeys, name: str, blames: list[Blame]) -> Reason:
    links, condition = journeys.links, journeys.recording.condition
    stays = [(spent.link, (spent.start, spent.end)) for blame in blames for spent in blame.spent]
    for visit in (blame.failure for blame in blames if blame.failure and not blame.spent):
        own = (way.link for way in links.ways(visit) if condition.links[way.link].group == name)
        stays += [(link, (visit.start, visit.end + 1e-3)) for link in own]
    visits = [blame.visit for blame in blames if blame.visit]
    states: Counter[str] = Counter()
    seen: dict[str, list[Traffic]] = {"up": [], "down": [], "lossy": []}
    for link, span in stays:
        ways = {way: links.traffic(Way(link, way), span) for way in ("up", "down")}
        fullest = max(ways, key=lambda way: ways[way].use)
        lossiest = max(ways.values(), key=lambda traffic: traffic.loss)
        # What follows an outage, until TCP next tries, is that outage's doing.
        if links.outage_in(link, (2 * span[0] - span[1] - 1, span[1])):
            state = "out"
        else:
            state = fullest if ways[fullest].use >= FULL else "lossy" if lossiest.loss else "far"
        states[state] += span[1] - span[0]  # type: ignore[assignment]
        seen.get(state, []).append(ways.get(state, lossiest))
    state, spans = states.most_common(1)[0][0], [span for _, span in stays]
    aimed = {
        fault.id: fault
        for link in {link for link, _ in stays}
        for fault in links.faults(link, _around(spans))
    }
    faults = [fault for fault in aimed.values() if bool(fault.spec.cut) == (state == "out")]
    longest = [max(((s.start, s.end) for s in b.spent), key=_length) for b in blames if b.spent]
    fault = fault_over(faults, longest or spans)
    rtt = median(links.shape(link, span).rtt for link, span in stays)
    trips = median(_round_trips(blame) for blame in blames)
    is_only_far = rtt * trips * _LONG >= median(blame.seconds for blame in blames) > 0
    carrying, calls = _carrying(visits), median(blame.visits for blame in blames)
    carrying += f"; each request crossed it {calls:.0f} times" * (calls > 1)
    if state == "out":
        kind, text = "outage", f"{name} was out{under(fault)}"
    elif block := usual(links.block(link, span) for link, span in stays):
        kind, text = "blocked", f"{name} dropped {_BLOCKED[block]}{under(fault)}"
    elif fault and not any(blame.spent for blame in blames):
        kind, text = "blocked", f"{name} turned calls away{under(fault)}"
    elif state in ("up", "down") and not is_only_far:
        rate = format_bit_rate(float(f"{median(traffic.capacity for traffic in seen[state]):.3g}"))
        dropped = sum(traffic.loss for traffic in seen[state]) / len(seen[state])
        dropping = f", dropping {format_share(round(dropped, 2))} of packets" * (dropped >= 0.01)
        kind, text = (
            "full_link",
            f"{name} was full{under(fault)}: all of its {rate} {state} was in use{dropping}{carrying}",
        )
    elif state == "lossy" and not is_only_far:
        loss = median(
            links.traffic(Way(link, way), _around(spans)).loss
            for link, _ in stays[:1]
            for way in ("up", "down")
        )
        kind, text = (
            "packet_loss",
            f"{name} lost packets{under(fault)}, {format_share(round(loss, 3))} of all{carrying}",
        )
    else:
        link, span = stays[0]
        how = [f"round trips of {seconds(rtt)}"] * bool(rtt) + ["its radio to wake"] * bool(
            links.shape(link, span).radio
        )
        kind, text = (
            "slow_link",
            f"{name} was slow{under(fault)}{', with ' * bool(how)}{' and '.join(how)}{carrying}",
        )
    return Reason(kind=kind, text=text, link=name, fault=name_of(fault))


def _length(span: Span) -> float:
    return span[1] - span[0]


def _around(spans: list[Span]) -> Span:
    return min(start for start, _ in spans), max(end for _, end in spans)


def _round_trips(blame: Blame) -> int:
    """The fewest that its exchanges take."""
    return sum(1 + visit.connects for visit in {spent.visit for spent in blame.spent} if visit)


def _carrying(visits: list[Visit]) -> str:
    sent, received = (
        max(getattr(visit, way) for visit in visits) if visits else 0 for way in ("sent", "received")
    )
    if max(sent, received) < _BULKY:
        return ""
    return (
        f"; {'requests' if sent > received else 'replies'} were of up to {format_size(max(sent, received))}"
    )


def on_lookup(journeys: Journeys, name: str, blames: list[Blame]) -> Reason:
    condition, links = journeys.recording.condition, journeys.links
    visits = [blame.visit for blame in blames if blame.visit]
    spans = [(visit.start, visit.looked_up) for visit in visits]
    sites = {site for visit in visits for site in (visit.origin, condition.sites[visit.origin].group)}
    faults = [f for f in condition.faults if f.spec.only_fails_lookups and f.spec.aims_at("site", *sites)]
    fault = fault_over(faults, spans)
    caller = usual(condition.copies.get(visit.caller or "", visit.caller) for visit in visits)
    if usual(visit.status == Ended.NO_ADDRESS for visit in visits):
        fate = (
            "went unanswered" if usual(visit.looked_up - visit.start >= 1 for visit in visits) else "failed"
        )
    else:
        fate = "were slow"
    text = f"{caller or 'the load'}'s DNS lookups of {name} {fate}{under(fault)}"
    link = None
    if name not in {condition.copies.get(key, key) for key in condition.services}:
        text += "; the scenario does not declare that name"
    if fault is None and (ways := links.ways(visits[0])):
        around = _around(spans)
        loss, lossiest = max(
            (links.traffic(each, around).loss, way.link) for way in ways for each in (way, way.back)
        )
        link = condition.links[lossiest].group
        lost = f" and lost {format_share(round(loss, 3))} of packets" * bool(loss)
        text += f"; they cross {link}, which has a round trip of {seconds(links.round_trip(visits[0]))}{lost}"
    return Reason(kind="lookup", text=text, service=caller, link=link, fault=name_of(fault))
