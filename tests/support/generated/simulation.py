"""Plays a condition on the fake clock, and gives the history and the logs that the rig would have saved."""

import asyncio
import json
from collections import Counter

from testbed.workload.prepare import prepare_workloads
from testbed.workload.tracing import traceparent
from tests.support.generated.fake_clock import FakeClockLoop
from tests.support.generated.network import Connection, Network
from tests.support.generated.scenario import LOAD_ATTEMPTS, LOAD_BACKOFF, POLL_EVERY, service_names
from tests.support.generated.truth import Truth

ZERO = 1.25  # The rig's clock at the scenario's time zero.
_READY = 0.2


class Simulation:
    def __init__(self, design, condition):
        self._design, self._condition = design, condition
        self._network = Network(design, ZERO, has_fault=bool(condition.faults))
        (self._workload,) = prepare_workloads(condition, design.seed)
        self._requests, self._writes = [], []
        with asyncio.Runner(loop_factory=FakeClockLoop) as runner:
            runner.run(self._play())

    @property
    def truth(self):
        due = {request["id"]: request["at"] for request in self._requests}
        return Truth(
            self._design, dict(sorted(due.items(), key=lambda item: item[1])), self._logs, self._stopped
        )

    @property
    def history(self):
        events = [
            {"type": "service", "t": t, "service": name, "site": service.site, "event": event}
            for name, service in self._condition.services.items()
            for t, event in ((0.0, "started"), (_READY, "ready"))
        ]
        events.append({"type": "timeline", "t": ZERO, "scheduled": {"load": len(self._requests)}})
        for fault in self._condition.faults:
            event = {"type": "fault", "id": fault.id}
            events.append(event | {"t": ZERO + fault.start, "event": "start"})
            events.append(event | {"t": ZERO + fault.end, "event": "end", "touched": {"packets": 1}})
        events += self._requests + self._writes + self._calls
        return [*events, {"type": "end", "t": ZERO + self._stopped, "status": "complete"}]

    async def _play(self):
        network = self._network
        await asyncio.sleep(_READY)
        for name in service_names(self._design):
            await network.start(name)
        playing = [self._send(request) for request in self._workload.requests()]
        playing += [network.play_fault()] if self._condition.faults else []
        await asyncio.gather(network.until(self._condition.duration), *playing)
        if self._design.writes:
            await self._verify()
        self._stopped = network.now()
        self._logs, self._calls = network.logs, network.tap.events()

    async def _send(self, request):
        network, fields = self._network, self._workload.fields(request)
        event = {"type": "request", "load": "load", "site": "device", "id": request.id, "row": request.row}
        event |= {"fields": fields, "at": request.at, "lag": 0.0005, "attempts": 1}
        await network.until(request.at + event["lag"])
        try:
            async with asyncio.timeout(self._design.deadline - event["lag"]):
                got = await self._steps(
                    event, {"id": self._design.prefix + request.id, "row": fields.get("number")}
                )
            headers = {name.lower(): value for name, value in got["headers"].items()}
            event |= {
                "end": "reply",
                "status": got["status"],
                "headers": headers,
                "body": json.dumps(got["body"]),
            }
        except TimeoutError:
            event["end"] = "timeout"
        except OSError:
            event |= {"end": "error", "error": "connection refused"}
        self._requests.append(event | {"latency": round(network.now() - request.at, 6)})

    async def _steps(self, event, body):
        got = await self._with_retries(event, "POST", "/", body)
        if self._design.polled and got["status"] < 300:
            event["acknowledged"] = self._network.now() - event["at"]
        while self._design.polled:
            got = await self._with_retries(event, "GET", f"/jobs/{body['id']}", None)
            if got["body"]["state"] == "done":
                break
            await asyncio.sleep(POLL_EVERY)
        return got

    async def _with_retries(self, event, method, path, body):
        header, event["trace"] = traceparent(event["id"])
        headers = {"traceparent": header}
        for attempt in range(LOAD_ATTEMPTS):
            is_last = not self._design.load_retries or attempt == LOAD_ATTEMPTS - 1
            try:
                connection = await Connection(self._network, None, "app").open()
                got = await connection.ask({"method": method, "path": path, "headers": headers, "body": body})
                if is_last or got["status"] < 500:
                    break
            except OSError:
                if is_last:
                    raise
            await asyncio.sleep(LOAD_BACKOFF * 2**attempt)
            event["attempts"] += 1
        return got

    async def _verify(self):
        network, design = self._network, self._design
        await asyncio.sleep(design.within)
        listed = await network.processes["store"].service.serve({"method": "GET"})
        stored = reversed([record for record in network.logs["store"] if record["did"] == "store"])
        first = {record["id"]: ZERO + record["t"] for record in stored}
        arrived = {key: (first.get(key, 0.0), count) for key, count in Counter(listed["body"]["ids"]).items()}
        event = {
            "type": "writes",
            "t": ZERO + network.now(),
            "url": "http://store:8000/rows",
            "problem": None,
        }
        self._writes = [event | {"within": design.within, "arrived": arrived}]
