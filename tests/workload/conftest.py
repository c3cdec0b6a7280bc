import json
import shutil
import socket
import subprocess
import threading
from contextlib import ExitStack, closing
from http.server import ThreadingHTTPServer

import pytest
import soundfile

from testbed.plan import Condition
from testbed.rig.load.workers import Workers
from testbed.spec.load import Load
from testbed.spec.requests import SetupStep
from testbed.workload.prepare import prepare_workloads
from tests.support.workers import end, prepared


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
def each_of(tmp_path):
    """The keys of a load that sends each input once, a millisecond apart."""

    def keys(inputs):
        (tmp_path / "inputs.json").write_text(json.dumps(list(inputs)))
        return {"dataset": "inputs.json", "rate": "1000/s", "duration": len(inputs) / 1000}

    return keys


@pytest.fixture
def clip(tmp_path):
    """The keys of a load whose one row is 0.3 s of a constant level."""
    soundfile.write(tmp_path / "a.wav", [0.25] * 2400, 8000)
    (tmp_path / "clips.csv").write_text("input,expected\na.wav,give five\n")
    return {"dataset": "clips.csv"}


@pytest.fixture
def certificate(tmp_path):
    """Writes `crt` and `key`, for the name `app`."""
    if not shutil.which("openssl"):
        pytest.skip("needs openssl to make a certificate")
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out crt"
    names = ["-subj", "/CN=app", "-addext", "subjectAltName=DNS:app"]
    subprocess.run([*make.split(), *names], cwd=tmp_path, check=True, timeout=60)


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
        threading.Thread(target=server.serve_forever, args=[0.005], daemon=True).start()
        stack.callback(server.shutdown)
        return server

    return serve


@pytest.fixture(scope="session")
def system_certificates(tmp_path_factory):
    """Where the workers look for the certificates that the system trusts."""
    return tmp_path_factory.mktemp("system") / "certificates.pem"


@pytest.fixture(scope="session")
def workers(system_certificates):
    """One fork server for all tests. Its environment names a proxy that refuses, which no worker may use."""
    with socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("http_proxy", f"http://127.0.0.1:{refusing.getsockname()[1]}")
            patch.setenv("SSL_CERT_FILE", str(system_certificates))
            workers = Workers()
        with closing(workers):
            yield workers


@pytest.fixture
def start(stack, workers, workload):
    def start(resolver=None, **keys):
        worker = prepared(workers, [workload(**keys)], resolver)
        stack.callback(end, worker)
        watchdog = threading.Timer(90, worker.kill)
        watchdog.start()
        stack.callback(watchdog.cancel)
        return worker

    return start
