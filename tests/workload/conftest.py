import json
import os
import subprocess
import sys
import threading
from contextlib import ExitStack
from http.server import ThreadingHTTPServer

import pytest

from testbed.plan import Condition
from testbed.spec.load import Load
from testbed.spec.requests import SetupStep
from testbed.workload.prepare import prepare_workloads
from tests.support.workers import tell


@pytest.fixture
def condition(tmp_path):
    def make(duration=1.0, warmup=0.0, setup=(), **keys):
        load = Load.from_typed({"url": "http://app/", "rate": "1/s", "arrivals": "even"} | keys, tmp_path)
        steps = [SetupStep.from_typed(step | {"from": "device"}, tmp_path) for step in setup]
        nothing = {"setup": steps, "sites": {}, "links": {}, "services": {}, "faults": [], "gates": []}
        return Condition(name="stressed", loads=[load], warmup=warmup, duration=duration, **nothing)

    return make


@pytest.fixture
def workload(condition):
    return lambda seed=0, **keys: prepare_workloads(condition(**keys), seed)[0]


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def serve(stack):
    def serve(handler, tls=None):
        server = stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), handler))
        server.socket.listen(128)
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.seen, server.url = [], f"{'https' if tls else 'http'}://app:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        stack.callback(server.shutdown)
        return server

    return serve


@pytest.fixture
def start(stack, workload):
    def start(resolver=None, environment=None, **keys):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        command = [sys.executable, "-m", "testbed.drivers.worker"]
        worker = stack.enter_context(subprocess.Popen(command, env=os.environ | (environment or {}), **pipes))
        watchdog = threading.Timer(90, worker.kill)
        watchdog.start()
        stack.callback(watchdog.cancel)
        stack.callback(worker.kill)
        hosts = {} if resolver else {"app": "127.0.0.1"}
        sites = {"device": {"hosts": hosts, "resolver": resolver}}
        tell(worker, workloads=[workload(**keys).model_dump(mode="json")], sites=sites)
        assert json.loads(worker.stdout.readline()) == {"type": "ready"}
        return worker

    return start
