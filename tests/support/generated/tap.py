"""What the rig would have seen of the calls that services make, and of their lookups."""

import zlib
from collections import defaultdict

from testbed.history.calls import Call
from testbed.rig.network.call_heads import route_of

_POOLED = 0.25  # A connection that lies unused for longer was not opened for the call that then uses it.
_AT_ONCE = 0.02


class Sighting:
    def __init__(self, clock, request=None):
        self._clock, self.request = clock, request  # None until something is asked in HTTP.
        self.start, self.end, self.ending = clock(), None, None

    def is_stale(self):
        return self._clock() - self.end > _POOLED

    def ask(self, request):
        if request and self.end is not None and self._clock() - self.end > _AT_ONCE:
            self.start = self._clock()
        self.request, self.end, self.ending = request, None, None

    def finish(self, ending):
        self.end, self.ending = self._clock(), ending


class Tap:
    def __init__(self, clock):
        self._clock, self._seen = clock, defaultdict(list)

    def _begin(self, kind, caller, service, request=None):
        self._seen[kind, caller, service].append(sighting := Sighting(self._clock, request))
        return sighting

    def call(self, caller, service):
        return self._begin("calls", caller, service)

    def lookup(self, caller, service):
        return self._begin("lookups", caller, service)

    def events(self):
        now, events = self._clock(), []
        for (kind, caller, service), seen in self._seen.items():
            event = {"type": kind, "t": now, "caller": caller, "service": service}
            if kind == "lookups":
                lookups = [(s.start, (s.end or now) - s.start, s.ending or "unanswered") for s in seen]
                events.append(event | {"name": service, "lookups": lookups})
            elif caller is not None:
                events.append(event | _calls(seen, now))
        return events


def _calls(seen, now):
    routes, calls = {}, []
    for each in seen:
        route = trace = None
        if request := each.request:
            line = f"{request['method']} {request['path']} HTTP/1.1"
            route = routes.setdefault(route_of(line.encode()), len(routes))
            if header := request["headers"].get("traceparent"):
                trace = zlib.crc32(header.split("-")[1].encode())
        calls.append(Call(each.start, each.end or now, each.ending or "unknown", route, trace))
    return {"port": 8000, "routes": list(routes), "calls": calls}
