"""Plays one scheduled request to its end, and says what happened."""

from time import monotonic

import gevent
from gevent import ssl

from testbed.history.requests import RequestEvent
from testbed.load.client.connections import Client
from testbed.load.client.failures import Failure
from testbed.load.client.names import Names
from testbed.load.retrying import Result, wait_before_retry
from testbed.load.templates import Request, RequestTemplate
from testbed.load.workload import Arrival, Workload


class Sender:
    def __init__(self, workload: Workload, names: Names) -> None:
        self._workload = workload
        self._load = load = workload.load
        self._template = RequestTemplate(load)
        # Reading the trusted certificates takes long enough to make a request late, so it is done now.
        uses_tls = any(url.lower().startswith("https:") for url in load.urls())
        tls = ssl.create_default_context() if uses_tls else None
        self._client = Client(names, load.connection == "reuse", tls)

    def play(self, arrival: Arrival, due: float) -> RequestEvent:
        lag = monotonic() - due
        deadline = self._load.deadline
        fields = self._workload.fields(arrival)
        result: Result
        if lag >= deadline:
            result, attempts = Failure("the generator was too late to send it", generator_fault=True), 0
        else:
            result, attempts = self._attempts(self._template.render(arrival.id, fields), due + deadline)
        latency = monotonic() - due
        event: RequestEvent = {
            "type": "request",
            "load": self._load.name,
            "site": self._load.site,
            "id": arrival.id,
            "row": arrival.row,
            "fields": fields,
            "at": arrival.at,
            "lag": round(lag, 6),
            "latency": min(round(latency, 6), deadline),
            "end": "reply",
            "attempts": attempts,
        }
        if isinstance(result, Failure) and result.generator_fault:
            event.update({"end": "error", "error": str(result), "generator_fault": True})
        elif result is None or latency > deadline:
            event.update({"end": "timeout", "latency": deadline})
        elif isinstance(result, Failure):
            event.update({"end": "error", "error": str(result)})
        else:
            event.update({"status": result.status, "headers": result.headers, "body": result.body})
            if result.truncated:
                event["truncated"] = True
        return event

    def _attempts(self, request: Request, expiry: float) -> tuple[Result, int]:
        retry = self._load.retry
        patience = (retry.timeout if retry else None) or self._load.deadline
        attempts = 0
        while True:
            attempts += 1
            result = self._attempt(request, min(patience, expiry - monotonic()))
            wait = wait_before_retry(retry, attempts, result)
            if wait is None or monotonic() + wait >= expiry:
                return result, attempts
            gevent.sleep(wait)

    def _attempt(self, request: Request, seconds: float) -> Result:
        with gevent.Timeout(max(seconds, 1e-6), False):
            try:
                return self._client.send(request)
            except Failure as failure:
                return failure
        return None
