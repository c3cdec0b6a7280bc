"""Unchanged clients, against services that answer HTTPS under a provider's name."""

import hashlib
import re
import shutil
import ssl
import sys
from collections import Counter
from pathlib import Path

import certifi

from testbed.rig.tls.authority import Authority
from tests.support.runs import BASE_IMAGE, SERVICES, local, needs_docker, needs_root, play

PROVIDERS = {
    "openai": "api.openai.com",
    "anthropic": "api.anthropic.com",
    "gemini": "generativelanguage.googleapis.com",
}
FAST = {"builtin": "llm", "site": "cloud", "ttft": "10ms", "tokens_per_second": 1000}
URL = "https://api.openai.com/v1/models"
FETCH = "import ssl, urllib.request as u; print(u.urlopen({!r}, timeout=20, context={}).read())"
JAVA = """class Get { public static void main(String[] urls) throws Exception {
    System.out.write(new java.net.URL(urls[0]).openStream().readAllBytes()); System.out.println(); } }"""


def trust_stores():
    paths = filter(None, (ssl.get_default_verify_paths().cafile, certifi.where()))
    return [hashlib.sha256(Path(path).read_bytes()).digest() for path in paths]


def statuses(run, caller, service):
    events = [e for e in run.events("calls") if (e["caller"], e["service"]) == (caller, service)]
    # A client's log has no line for a connection that brought no reply.
    return Counter(call[2] for event in events for call in event["calls"] if isinstance(call[2], int))


def with_jobs(jobs, **services):
    """Each job runs to its end before the load starts."""
    done = {name: {"condition": "service_completed_successfully"} for name in jobs}
    jobs = {name: {"depends_on": ["llm", *services]} | job for name, job in jobs.items()}
    last = {"command": ["sleep", "600"], "depends_on": done}
    return {
        "services": {"llm": FAST | {"aliases": ["api.openai.com"]}, "last": last} | services | jobs,
        "load": {"url": URL, "rate": "4/s", "arrivals": "even"},
        "duration": "1s",
    }


@needs_root
def test_the_sdks_get_streams_and_429s_and_each_retry_is_counted(tmp_path):
    before = trust_stores()
    asks = {"rate": "2/s", "arrivals": "even", "answer": "$.answer", "fallback": {"json": "$.degraded"}}
    limited = {"at": "2s", "for": "3s", "fault": "http", "status": 429, "retry_after": "1s"}
    scenario = {
        "services": {name: FAST | {"aliases": [host]} for name, host in PROVIDERS.items()}
        | {"app": local("on_sdks.py", depends_on=list(PROVIDERS))},
        "load": [asks | {"name": name, "url": f"http://app:8000/{name}"} for name in PROVIDERS],
        "duration": "5s",
        "timeline": [limited | {"name": name, "service": name} for name in PROVIDERS],
    }
    if has_node := shutil.which("node"):
        scenario["services"]["js"] = {"command": ["node", str(SERVICES / "on_fetch.js")]}
        scenario["load"].append(asks | {"name": "js", "url": "http://js:8000/"})
    run = play(tmp_path, scenario)
    if has_node:
        logged = Counter(map(int, re.findall(r"status (\d+)", run.log("js"))))
        assert (set(logged), statuses(run, "js", "openai")) == ({200, 429}, logged)
    log = run.log("app")
    for name, host in PROVIDERS.items():
        assert f"{name} said: This is a simulated reply to: hello" in log, run.output
        logged = Counter(map(int, re.findall(rf'POST https://{host}\S+ "HTTP/1.1 (\d+)', log)))
        assert logged[429] >= 3
        assert statuses(run, "app", name) == logged
    assert all(word in log for word in ("rate_limit_exceeded", "rate_limit_error", "RESOURCE_EXHAUSTED"))
    assert not run.findings("pinned_certificate")
    assert trust_stores() == before
    assert not [path for path in run.folder.rglob("*") if path.is_file() and b"PRIVATE" in path.read_bytes()]


@needs_root
def test_each_runtime_trusts_the_run_and_one_that_pins_is_named(tmp_path):
    (tmp_path / "other.pem").write_text(Authority("another").certificate)
    (tmp_path / "Get.java").write_text(JAVA)
    (tmp_path / "page").write_text("simulated, by the user's own service")

    def python(url, context, before=""):
        return [sys.executable, "-c", before + FETCH.format(url, context)]

    by_certifi = "ssl.create_default_context(cafile=certifi.where())"
    commands = {
        "ssl": python(URL, None),
        "certifi": python(URL, by_certifi, "import certifi; "),
        "own": python("https://models.hub.example/page", None),
        "node": ["node", "-e", f"fetch({URL!r}).then(reply => reply.text()).then(console.log)"],
        "curl": ["curl", "-sS", URL],
        "java": ["java", "-XX:TieredStopAtLevel=1", "Get.java", URL],
    }
    jobs = {name: {"command": command} for name, command in commands.items() if shutil.which(command[0])}
    pinning = python(URL, "ssl.create_default_context(cafile='other.pem')")
    hub = {"command": [sys.executable, "-m", "http.server", "7001"], "aliases": ["models.hub.example"]}
    pins = {"pins": {"command": ["sh", "-c", '! "$@"', "sh", *pinning]}}
    run = play(tmp_path, with_jobs(jobs | pins, hub=hub))
    for name in jobs:
        assert "simulated" in run.log(name), run.output
        assert statuses(run, name, "hub" if name == "own" else "llm") == {200: 1}, name
    assert [finding["service"] for finding in run.findings("pinned_certificate")] == ["pins"]
    assert {event["status"] for event in run.events("request")} == {200}


@needs_docker
def test_a_container_trusts_the_run_and_what_it_trusted_before(tmp_path):
    (tmp_path / "own.pem").write_text(Authority("the user's own").certificate)
    script = f"{FETCH.format(URL, None)}; print('s own' in str(ssl.create_default_context().get_ca_certs()))"
    job = {
        "image": BASE_IMAGE,
        "command": ["python3", "-c", script],
        "user": "65534",
        "read_only": True,
        "volumes": ["./own.pem:/own.pem:ro"],
        "environment": {"SSL_CERT_FILE": "/own.pem"},
    }
    run = play(tmp_path, with_jobs({"job": job}))
    assert re.search(r"simulated.*\n.* True\n", run.log("job")), run.output
