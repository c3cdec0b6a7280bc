"""A NAT's memory of the flows on one link. The caller supplies every time."""

import math
from collections import OrderedDict
from dataclasses import dataclass

from testbed.rig.network.packets import ACK, FIN, RST, SYN, TCP, Flow


@dataclass(slots=True)
class _Mapping:
    is_opened_upward: bool
    used: float
    has_finished: tuple[bool, ...] = ()  # The directions that have sent a FIN, by whether they are upward.


class Nat:
    """No address is rewritten: what the ends can notice is only which packets still cross."""

    def __init__(self) -> None:
        self.idle = math.inf
        self.forgotten_connections = 0
        self._mappings: OrderedDict[bytes, _Mapping] = OrderedDict()  # The longest silent first.
        self._forgotten: dict[bytes, bool] = {}  # Whether each was opened upward.

    def passes(self, flow: Flow, upward: bool, now: float) -> bool:
        self.expire(now)
        key, flags = flow.key, flow.flags
        if flow.protocol == TCP:
            opens = flags & (SYN | ACK) == SYN
        else:  # The side that began gets a new mapping by sending again. The other cannot make one.
            opens = self._forgotten.get(key, upward) == upward
        if opens:
            self._forgotten.pop(key, None)
            if flow.protocol == TCP or key not in self._mappings:
                self._mappings[key] = _Mapping(upward, now)
        if (mapping := self._mappings.get(key)) is None:
            return key not in self._forgotten  # The last packets of a connection that was closed.
        mapping.used = now
        self._mappings.move_to_end(key)
        if flags & FIN and upward not in mapping.has_finished:
            mapping.has_finished += (upward,)
        if flags & RST or len(mapping.has_finished) == 2:
            del self._mappings[key]
        return True

    def expire(self, now: float) -> None:
        while self._mappings and now - next(iter(self._mappings.values())).used > self.idle:
            self._forget_oldest()

    def forget_all(self) -> None:
        while self._mappings:
            self._forget_oldest()

    def _forget_oldest(self) -> None:
        key, mapping = self._mappings.popitem(last=False)
        self._forgotten[key] = mapping.is_opened_upward
        self.forgotten_connections += key[0] == TCP
