"""Real, unmodified servers in containers, from Compose's keys."""

import json

from tests.support.runs import BASE_IMAGE, command, needs_docker, needs_root, play
from tests.support.stack import nginx_image, write_stack

pytestmark = [needs_root, needs_docker]

STALE_CACHE = """
proxy_cache_path /tmp/cache keys_zone=answers:1m;
server {
    listen 80;
    location / {
        proxy_pass http://origin;
        proxy_connect_timeout 1s;
        proxy_read_timeout 1s;
        proxy_cache answers;
        proxy_cache_valid 200 1s;
        proxy_cache_use_stale error timeout;
        add_header X-Cache-Status $upstream_cache_status;
    }
}
"""
LOOKS_AROUND = """
import json, os, resource, socket
def size(path):
    return os.statvfs(path).f_blocks * os.statvfs(path).f_frsize
print(json.dumps({
    "hostname": socket.gethostname(), "pid": os.getpid(), "groups": 4242 in os.getgroups(),
    "files": resource.getrlimit(resource.RLIMIT_NOFILE), "sizes": [size("/dev/shm"), size("/scratch")],
    "secret": open("/run/secrets/word").read(), "backlog": open("/proc/sys/net/core/somaxconn").read(),
    "writable": os.access("/etc", os.W_OK), "blocked": socket.gethostbyname("ads.example"),
    "peer": socket.gethostbyname("twin") == socket.gethostbyname("second") != socket.gethostbyname("app"),
}), flush=True)
os.execvp("python3", ["python3", "-m", "http.server"])
"""


def test_init_on_a_compose_file_and_then_run_gives_a_card(tmp_path):
    write_stack(tmp_path)
    done = command("init", "docker-compose.yml", cwd=tmp_path)
    assert done.returncode == 0, done.stdout
    shorter = ["duration=5s", "timeline.blackout.at=2s", "timeline.blackout.for=1s", "reference.duration=2s"]
    settings = [*shorter, "load.arrivals=even", "sites.device.hardware.arm=off"]
    run = play(tmp_path, tmp_path / "scenario.yaml", *(f"--set={setting}" for setting in settings))
    assert (run.stressed["outcomes"]["ok"], run.stressed["requests"]) == (10, 10), run.output
    assert (run.folder / "card.html").stat().st_size > 0
    # The reference's visits are gone, because each condition has a volume of its own.
    assert sorted(json.loads(event["body"])["visits"] for event in run.events("request")) == [*range(1, 11)]


def test_nginx_serving_stale_answers_through_an_outage_is_a_fallback(tmp_path):
    (tmp_path / "cache.conf").write_text(STALE_CACHE)
    (tmp_path / "origin.conf").write_text('server { listen 80; return 200 "boil the water"; }')
    (tmp_path / "rows.jsonl").write_text('{"input": "advice", "expected": "boil"}\n')
    nginx = {"image": nginx_image()}
    scenario = {
        "services": {
            "cache": nginx | {"volumes": ["./cache.conf:/etc/nginx/conf.d/default.conf:ro"]},
            "origin": nginx
            | {"volumes": ["./origin.conf:/etc/nginx/conf.d/default.conf:ro"], "site": "cloud"},
        },
        "load": {
            "url": "http://cache/{{ input }}",
            "dataset": "rows.jsonl",
            "rate": "4/s",
            "arrivals": "even",
            "deadline": "5s",
            "fallback": {"header": "X-Cache-Status", "equals": "STALE"},
        },
        "duration": "11s",
        "timeline": [{"name": "blackout", "at": "2s", "for": "5s", "fault": "outage", "link": "uplink"}],
    }
    run = play(tmp_path, scenario)
    (blackout,) = run.stressed["faults"]
    assert run.stressed["metrics"]["success_rate"] == 1, run.output
    # For up to two seconds the cached answer is still fresh, and the last requests get through after all.
    assert blackout["outcomes"]["fallback"] >= 8
    assert run.stressed["outcomes"]["fallback"] == blackout["outcomes"]["fallback"]
    assert blackout["metrics"]["recovery_time"] is not None


def test_the_further_keys_reach_the_container(tmp_path):
    (tmp_path / "look.py").write_text(LOOKS_AROUND)
    (tmp_path / "compose.yaml").write_text(f"""
        services:
          app:
            image: {BASE_IMAGE}
            command: python3 /look.py
            volumes: ["./look.py:/look.py:ro"]
            links: ["twin:second"]
            secrets: [word]
            hostname: kiosk
            init: false
            group_add: [4242]
            ulimits: {{nofile: {{soft: 300, hard: 400}}}}
            shm_size: 8m
            tmpfs: /scratch:size=2m
            sysctls: [net.core.somaxconn=77]
            extra_hosts: ["ads.example:127.0.0.9"]
            configs: [{{source: motto, target: /etc/motto}}]
            read_only: true
            tty: true
            stdin_open: true
          twin: {{image: {BASE_IMAGE}, command: python3 -m http.server, expose: [8000], mem_limit: 64m}}
        secrets: {{word: {{file: word.txt}}}}
        configs: {{motto: {{content: carry on}}}}
    """)
    (tmp_path / "word.txt").write_text("sesame")
    load = {"url": "http://app:8000/etc/motto", "rate": "2/s", "arrivals": "even"}
    run = play(tmp_path, {"compose": "compose.yaml", "load": load, "duration": "1s"})
    assert [event["body"] for event in run.events("request")] == ["carry on"] * 2, run.output
    line = run.log("app").splitlines()[0]
    assert json.loads(line[line.index("{") :]) == {
        "hostname": "kiosk",
        "pid": 1,
        "groups": True,
        "files": [300, 400],
        "sizes": [8 * 2**20, 2 * 2**20],
        "secret": "sesame",
        "backlog": "77\n",
        "writable": False,
        "blocked": "127.0.0.9",
        "peer": True,
    }
