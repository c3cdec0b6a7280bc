"""Holds the counts of retries and fallbacks to the logs of nginx, HAProxy and Caddy."""

import argparse
import json
import re
import shutil
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from rich.console import Console
from rich.table import Table

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.support.runs import local, play

START, END, DURATION = 4, 9, 12
SEED = 11  # Scoring was mended against runs with the default seed, and with 7.
PRIMARY, STANDBY = 8001, 8002
FAULTS = {
    "kill": {"fault": "kill", "service": "llm"},
    "outage": {"fault": "outage"},
    "503": {"fault": "http", "service": "llm", "port": PRIMARY, "status": 503},
}
CLOSE_ENOUGH = 0.1  # For amplification, as a share of what the log shows, or of 1.

NGINX = f"""
daemon off; master_process off; pid nginx.pid; error_log stderr;
events {{}}
http {{
  log_format tries 'tried $arg_id $status $upstream_addr';
  access_log /dev/stdout tries;
  client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
  upstream models {{
    server llm:{PRIMARY} max_fails=12 fail_timeout=2s;
    server llm:{PRIMARY} max_fails=12 fail_timeout=2s;
    server spare:{STANDBY} backup;
  }}
  server {{
    listen 8000;
    proxy_connect_timeout 500ms; proxy_read_timeout 500ms; proxy_next_upstream error timeout http_503;
    location / {{ proxy_pass http://models; }}
  }}
}}
"""
HAPROXY = f"""
global
  log stdout format raw local0
defaults
  mode http
  log global
  timeout connect 400ms
  timeout server 500ms
  timeout client 5s
  retries 2
  retry-on all-retryable-errors
listen models
  bind :8000
  log-format "tried %HQ %ST %sp %rc"
  option httpchk GET /
  default-server check inter 700ms fastinter 300ms downinter 500ms fall 5 rise 2
  server llm llm:{PRIMARY}
  server spare spare:{STANDBY} backup
"""
CADDY = f"""
{{
  admin off
  debug
  storage file_system .
}}
:8000 {{
  reverse_proxy llm:{PRIMARY} spare:{STANDBY} {{
    lb_policy first
    lb_try_duration 3s
    lb_try_interval 250ms
    health_uri /v1/models
    health_interval 2s
    health_timeout 500ms
    transport http {{
      dial_timeout 500ms
      response_header_timeout 500ms
    }}
  }}
}}
"""


class Try(NamedTuple):
    request: str
    port: int
    has_answered: bool


def nginx_tries(log: str) -> Iterator[Try]:
    for request, status, upstreams in re.findall(r"tried (\S+) (\d+) (.*)", log):
        *earlier, last = map(int, re.findall(r":(\d+)", upstreams))
        yield from (Try(request, port, False) for port in earlier)
        yield Try(request, last, status == "200")


def haproxy_tries(log: str) -> Iterator[Try]:
    for request, status, port, retries in re.findall(r"tried \?id=(\S+) (\d+) (\d+) (\d+)", log):
        yield from [Try(request, int(port), False)] * int(retries)
        yield Try(request, int(port), status == "200")


def caddy_tries(log: str) -> Iterator[Try]:
    for line in re.findall(r'\{.*"upstream roundtrip".*', log):
        entry = json.loads(line)
        request, port = entry["request"]["uri"].partition("=")[2], entry["upstream"].partition(":")[2]
        yield Try(request, int(port), entry.get("status") == 200)


class Program(NamedTuple):
    arguments: list[str]
    config: str
    tries: Callable[[str], Iterator[Try]]


PROGRAMS = {
    "nginx": Program(["-p", ".", "-e", "stderr", "-c", "config"], NGINX, nginx_tries),
    "haproxy": Program(["-db", "-f", "config"], HAPROXY, haproxy_tries),
    "caddy": Program(["run", "--adapter", "caddyfile", "--config", "config"], CADDY, caddy_tries),
}


def scenario(name: str, fault: str) -> dict:
    front = {"command": [shutil.which(name), *PROGRAMS[name].arguments], "depends_on": ["llm", "spare"]}
    return {
        "services": {
            "front": front | {"environment": {"XDG_CONFIG_HOME": ".", "XDG_DATA_HOME": "."}},
            "llm": local("slow_model.py", PRIMARY, site="cloud", ready={"port": PRIMARY}),
            "spare": local("slow_model.py", STANDBY, ready={"port": STANDBY}),
        },
        "load": {"url": "http://front:8000/ask?id={{ id }}", "rate": "8/s", "deadline": "5s"}
        | {"fallback": {"service": "spare"}},
        "duration": f"{DURATION}s",
        "seed": SEED,
        "timeline": [{"at": f"{START}s", "for": f"{END - START}s"} | FAULTS[fault]],
    }


def compare(name: str, fault: str, folder: Path) -> tuple[list[str], bool]:
    folder.mkdir(parents=True)
    (folder / "config").write_text(PROGRAMS[name].config)
    run = play(folder, scenario(name, fault))
    if run.stressed["status"] != "complete":
        sys.exit(run.output)
    tries = defaultdict(list)
    for each in PROGRAMS[name].tries(run.log("front")):
        tries[each.request].append(each)
    requests = run.events("request")

    def calls_each(chosen: list[dict]) -> float:
        return sum(each.port == PRIMARY for r in chosen for each in tries[r["id"]]) / len(chosen)

    before = [r for r in requests if r["at"] + r["latency"] < START]
    logged = calls_each([r for r in requests if START <= r["at"] < END]) / calls_each(before)
    fallbacks = sum(each.port == STANDBY and each.has_answered for own in tries.values() for each in own)
    inferred, amplified = run.stressed["outcomes"]["fallback"], run.stressed["metrics"]["retry_amplification"]
    least = run.stressed["at_least"].get("retry_amplification", 0)
    error = max(0, least - logged) if amplified is None else abs(amplified - logged)
    agrees = error <= CLOSE_ENOUGH * max(1, logged)
    shown = f"unmeasured, >= {least:.2f}" if amplified is None else f"{amplified:.2f}"
    row = [name, fault, str(len(requests)), str(fallbacks), str(inferred), f"{logged:.2f}", shown]
    return row, agrees and inferred == fallbacks


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", choices=PROGRAMS, action="append")
    parser.add_argument("--fault", choices=FAULTS, action="append")
    parser.add_argument("--keep", type=Path, help="a new folder for the runs")
    options = parser.parse_args()
    names = options.program or list(PROGRAMS)
    if missing := [name for name in names if not shutil.which(name)]:
        print(f"skipped: {', '.join(missing)} not on the PATH. Debian has a package of each name")
        return 0
    table = Table(
        "Program", "Fault", "Requests", "Fallbacks: log", "testbed", "Amplification: log", "testbed", ""
    )
    all_agree = True
    with tempfile.TemporaryDirectory() as scratch:
        for name in names:
            for fault in options.fault or FAULTS:
                row, agrees = compare(name, fault, (options.keep or Path(scratch)) / f"{name}-{fault}")
                table.add_row(*row, "" if agrees else "DIFFERS")
                all_agree &= agrees
    Console(width=110).print(table)
    return int(not all_agree)


if __name__ == "__main__":
    sys.exit(main())
