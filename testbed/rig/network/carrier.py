"""The network behind one link: its portal, its data caps, its black hole and its NAT, in that order."""

import math
from collections import Counter
from collections.abc import Callable

from testbed.rig.network.nat import Nat
from testbed.rig.network.packets import TCP, UDP, flow_of
from testbed.rig.network.portal import Portal
from testbed.wire.links import CapSettings, CarrierSettings, ShaperSettings

_DNS_PORT = 53


class CarrierState:
    def __init__(self, on_cap_spent: Callable[[float], None]) -> None:
        self._on_cap_spent = on_cap_spent
        self._settings = CarrierSettings()
        self._counts: Counter[str] = Counter()
        self._nat, self._portal = Nat(), Portal(self._counts)
        self._cap_limits: dict[int | None, int] = {}  # The meter's reading at which each is spent.
        self._next_limit = math.inf
        self._spent: list[CapSettings] = []
        self._is_cut_off = False

    def change(self, settings: CarrierSettings, now: float) -> None:
        self._nat.expire(now)
        self._nat.idle = settings.nat_idle or math.inf
        if not set(settings.address_changes) <= set(self._settings.address_changes):
            self._nat.forget_all()
        for cap in settings.caps:
            self._cap_limits.setdefault(cap.fault, self._counts["metered_bytes"] + cap.allowance)
        self._settings = settings
        self._read_meter()

    def _read_meter(self) -> None:
        used, limits, caps = self._counts["metered_bytes"], self._cap_limits, self._settings.caps
        self._spent = [cap for cap in caps if limits[cap.fault] <= used]
        self._is_cut_off = any(cap.rate is None for cap in self._spent)
        self._next_limit = min((limits[c.fault] for c in caps if limits[c.fault] > used), default=math.inf)

    def capped(self, shaping: ShaperSettings) -> ShaperSettings:
        """A direction's settings, under the caps that are spent."""
        for cap in self._spent:
            if cap.rate is None:
                shaping = shaping._replace(loss=1)  # So that it reports no capacity.
            elif cap.rate < (shaping.rate or math.inf):
                shaping = shaping._replace(rate=cap.rate, trace=None, queue=cap.queue)
        return shaping

    def refusal(
        self, packet: bytes, upward: bool, now: float, answer: Callable[[bytes], object]
    ) -> str | None:
        """Why a packet does not cross, or None if it does. `answer` sends one back to where it came from."""
        settings, counts, flow = self._settings, self._counts, flow_of(packet, upward)
        # A portal lets lookups through, or nobody would ask for a page that it could replace.
        if settings.portal and not (flow and flow.protocol == UDP and _DNS_PORT in flow.ports):
            if upward and flow and flow.protocol == TCP:
                for reply in self._portal.replies(packet, flow.key, settings.portal):
                    answer(reply)
            return "portal"
        if self._spent:
            counts["packets_over_cap"] += 1
            if self._is_cut_off:
                return "data_cap"
        if settings.largest_packet and len(packet) > settings.largest_packet:
            counts["oversize_packets"] += 1
            return "mtu"
        if flow and not self._nat.passes(flow, upward, now):
            return "nat"
        counts["metered_bytes"] += len(packet)
        return None

    def settle(self, now: float) -> None:
        """Call it once a packet that crosses is on its way, since the one that spends a cap is the last."""
        if self._counts["metered_bytes"] >= self._next_limit:
            self._read_meter()
            self._on_cap_spent(now)

    def counters(self, now: float) -> dict[str, int]:
        self._nat.expire(now)
        return {**self._counts, "forgotten_connections": self._nat.forgotten_connections}
