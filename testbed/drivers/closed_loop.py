"""Plays a user's own locustfile as Locust would, and records its requests like any others.

As a program, `python -m testbed.drivers.closed_loop FILE HOST` only checks that the file can be played.
"""

import locust  # isort: skip  # It must patch `ssl` and `socket` before anything else imports them.

import os
import ssl
import sys
import traceback
from collections.abc import Callable
from importlib.machinery import SourceFileLoader
from importlib.util import find_spec
from ipaddress import ip_address
from itertools import count
from pathlib import Path
from time import monotonic
from types import ModuleType
from typing import Any

import gevent
from gevent import socket
from gevent.event import Event
from locust.argument_parser import get_parser
from locust.clients import HttpSession
from locust.contrib.fasthttp import FastHttpSession
from locust.env import Environment
from locust.exception import CatchResponseError
from locust.util.load_locustfile import is_shape_class, is_user_class

from testbed.drivers.driver import LARGEST_BODY
from testbed.drivers.network import Network
from testbed.drivers.pipes import Orders, Reports
from testbed.history.causes import kind_and_line
from testbed.history.requests import RequestEvent
from testbed.wire.load import Begin, Played, Prepare, Ready
from testbed.workload.failures import Failure
from testbed.workload.workload import Workload


def _environment(path: str, host: str | None) -> Environment:
    sys.path.insert(0, str(Path(path).parent))
    sys.dont_write_bytecode = True
    os.chdir(Path(path).parent)
    module = sys.modules["locustfile"] = ModuleType("locustfile")
    module.__file__ = path
    SourceFileLoader("locustfile", path).exec_module(module)
    users = list(dict.fromkeys(filter(is_user_class, vars(module).values())))
    if not users:
        raise ValueError("it defines no Locust user class")
    if any(map(is_shape_class, vars(module).values())):
        raise ValueError("a LoadTestShape is not played; remove it, and set `users`")
    for user in users:
        user.host = host.rstrip("/") if host else user.host
        if not user.host and issubclass(user, locust.HttpUser | locust.FastHttpUser):
            raise ValueError(f"{user.__name__} has no host; give the load a `url`")
        if not user.tasks:
            raise ValueError(f"{user.__name__} has no tasks")
    options = get_parser(default_config_files=[]).parse_args([])
    return Environment(user_classes=users, events=locust.events, host=host, parsed_options=options)


def _resolve_with(network: Network) -> None:
    """The host's own resolver knows nothing of the run's services."""
    resolver = gevent.get_hub().resolver
    numeric = resolver.getaddrinfo

    def getaddrinfo(host: str, *arguments: Any) -> Any:
        try:
            address = str(ip_address(host))
        except ValueError:
            try:
                address = network.address(host.lower())
            except Failure as failure:
                raise socket.gaierror(socket.EAI_NONAME, str(failure)) from failure
        return numeric(address, *arguments)

    resolver.getaddrinfo = getaddrinfo
    resolver.gethostbyname = lambda host: getaddrinfo(host, None)[0][4][0]


class _Recorder:
    def __init__(self, workload: Workload, order: Prepare, zero: float, reports: Reports) -> None:
        self.scored = 0
        self.waiting: dict[object, float] = {}  # When each greenlet's unanswered request began.
        self._one_ended = Event()
        self._load, self._zero, self._reports = workload.load, zero, reports
        self._duration = order["duration"]
        # No request is the same as one of another condition, so no id pairs them.
        self._ids = (f"{workload.label}-{order['trial']}-{number}" for number in count())

    def watching(self, send: Callable[..., Any]) -> Callable[..., Any]:
        """Locust says nothing of a request that is still running at the end."""

        def watched(*arguments: Any, **options: Any) -> Any:
            self.waiting[gevent.getcurrent()] = monotonic()
            try:
                return send(*arguments, **options)
            finally:
                del self.waiting[gevent.getcurrent()]
                self._one_ended.set()

        return watched

    def await_replies(self, end: float) -> None:
        """Until each request that began before `end` is answered, or past its deadline."""
        while began := [moment for moment in self.waiting.values() if moment < end]:
            self._one_ended.clear()
            if not self._one_ended.wait(max(0, max(began) + self._load.deadline - monotonic())):
                return

    def on_request(self, response_time: Any, exception: Any = None, response: Any = None, **_: Any) -> None:
        latency = (response_time or 0) / 1000
        status = getattr(response, "status_code", 0) or (0 if exception else 200)
        ending: dict[str, Any]
        if not status or (exception and (status < 400 or isinstance(exception, CatchResponseError))):
            ending = {"end": "error", "error": f"{type(exception).__name__}: {exception}"[:200]}
        else:
            # Reading a streamed body here would take it from the user's own code.
            is_unread = getattr(response, "_content", None) is False
            content = b"" if is_unread else getattr(response, "content", None) or b""
            content = content.encode() if isinstance(content, str) else content  # A field of a gRPC reply.
            content = content if isinstance(content, bytes | bytearray) else b""
            headers = {k.lower(): str(v) for k, v in (getattr(response, "headers", None) or {}).items()}
            body = bytes(content[:LARGEST_BODY]).decode(errors="replace")
            ending = {"end": "reply", "status": status, "headers": headers, "body": body}
            ending |= {"truncated": True} if len(content) > LARGEST_BODY else {}
        self.record(monotonic() - latency, latency, ending)

    def record(self, began: float, latency: float, ending: Any) -> None:
        at, load = round(began - self._zero, 6), self._load
        if at >= self._duration:
            return
        event: RequestEvent = {
            "type": "request",
            "load": load.name,
            "site": load.site,
            "id": next(self._ids),
            "row": None,
            "fields": {},
            "at": at,
            "lag": 0,
            "latency": round(min(latency, load.deadline), 6),
            "end": "timeout",
            "attempts": 1,
        }
        if latency < load.deadline:
            event.update(ending)
        self._reports.write(event)
        self.scored += at >= 0


def _trust(authority: str) -> None:
    """A locustfile's clients make their own contexts, and some were made when Locust was imported."""
    wrap = ssl.SSLContext.wrap_socket

    def trusting(context: ssl.SSLContext, *arguments: Any, **keys: Any) -> ssl.SSLSocket:
        context.load_verify_locations(cadata=authority)
        return wrap(context, *arguments, **keys)

    ssl.SSLContext.wrap_socket = trusting  # type: ignore[method-assign, assignment]


def work(orders: Orders, reports: Reports, namespaces: list[int]) -> None:
    order = orders.read(Prepare)
    (workload,) = map(Workload.model_validate_json, order["workloads"])
    load, network = workload.load, Network(order["sites"][workload.site], namespaces)
    network.enter()
    _resolve_with(network)
    if network.authority is not None:
        _trust(network.authority)
    if find_spec("grpc"):
        from testbed.drivers.grpc.own_channels import resolve_channels_with

        resolve_channels_with(network)
    for variable in [name for name in os.environ if name.lower().endswith("_proxy")]:
        del os.environ[variable]
    environment = _environment(str(load.locustfile), load.url)
    runner = environment.create_local_runner()
    events: Any = environment.events
    reports.write(Ready(type="ready"))

    zero = orders.read(Begin)["zero"]
    recorder = _Recorder(workload, order, zero, reports)
    events.request.add_listener(recorder.on_request)
    problems: set[str] = set()
    events.user_error.add_listener(
        lambda exception, **_: problems.add(kind_and_line(exception, str(load.locustfile)))
    )
    for session in (HttpSession, FastHttpSession):
        session.request = recorder.watching(session.request)  # type: ignore[method-assign]
    events.init.fire(environment=environment, runner=runner, web_ui=None)
    gevent.sleep(max(0, zero - order["warmup"] - monotonic()))
    runner.start(load.users or 1, spawn_rate=load.users or 1)
    end = zero + order["duration"]
    gevent.sleep(max(0, end - monotonic()))
    for greenlet in list(runner.user_greenlets):
        greenlet.args[0].stop()
    recorder.await_replies(end)
    events.request.remove_listener(recorder.on_request)
    for began in recorder.waiting.values():
        recorder.record(began, load.deadline, {})
    reports.write(Played(type="played", scored=recorder.scored, problems=sorted(problems)[:3]))


if __name__ == "__main__":
    try:
        _environment(sys.argv[1], sys.argv[2])
    except Exception as error:
        lines = [
            frame.lineno
            for frame in traceback.extract_tb(error.__traceback__)
            if frame.filename == sys.argv[1]
        ]
        sys.exit(f"line {lines[-1]}: {error!r}" if lines else " ".join(str(error).split()))
