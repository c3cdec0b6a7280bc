"""Arrivals from the logs that teams have."""

import gzip
import json
import tracemalloc

import pytest

from testbed.errors import InputError
from testbed.workload.datasets import lines
from testbed.workload.placeholders import Values
from testbed.workload.schedule import Scheduler
from testbed.workload.templates import HttpTemplate

REQUESTS = [(0, "POST /ask"), (0, "GET /find?q=a%20b"), (1, "POST /ask"), (1, "GET /logo.png")]


def written(form):
    return "".join(form(second, *request.split()) + "\n" for second, request in REQUESTS)


def clock(second):
    return f"31/Dec/2025:23:59:5{second} -0300"


def iso(second):
    return f"2026-01-01T02:59:5{second}Z"


COMBINED = written(lambda s, m, p: f'10.0.0.1 - al [{clock(s)}] "{m} {p} HTTP/1.1" 200 5 "-" "x [1] \\"y\\""')
ENTRIES = [
    {
        "startedDateTime": iso(s),
        "request": {"method": r.split()[0], "url": f"https://a.test{r.split()[1]}#top"},
    }
    for s, r in REQUESTS
]
UNSENT = [ENTRIES[0] | {"_fromCache": "disk"}, {"startedDateTime": iso(9), "request": {"url": "data:,"}}]
LOGS = {
    "access.log": COMBINED,
    "access.log.1.gz": gzip.compress(COMBINED.encode()),
    "other_vhosts_access_log": "".join(f"a.test:80 {line}\r\n" for line in COMBINED.splitlines()),
    "envoy.txt": written(lambda s, m, p: f'[{iso(s)}] "{m} {p} HTTP/2" 200 - 1 2'),
    "nginx.jsonl": written(
        lambda s, m, p: json.dumps({"time_local": clock(s), "request": f"{m} {p} HTTP/1.1"})
    ),
    "caddy.log": written(
        lambda s, m, p: json.dumps({"ts": 1767236390 + s, "request": {"method": m, "uri": p}})
    ),
    "traefik.json": written(
        lambda s, m, p: json.dumps({"time": iso(s), "RequestMethod": m, "RequestPath": p})
    ),
    "msec.log": written(lambda s, m, p: json.dumps({"msec": f"176723639{s}.000", "request": f"{m} {p}"})),
    "export.csv": "Time,Method,Path\n" + written(lambda s, m, p: f"{iso(s)},{m},{p}"),
    "browser.har": json.dumps({"log": {"entries": ENTRIES + UNSENT}}),
    "browser.json": json.dumps({"log": {"entries": ENTRIES}}, indent=1),
}


@pytest.fixture
def replayed(workload, tmp_path):
    def replay(name, content, duration=2, load={}, **keys):  # noqa: B006
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        arrivals = {"trace": name, **keys}
        return workload(
            **{"rate": None, "url": "http://app:8000", **load}, arrivals=arrivals, duration=duration
        )

    return replay


@pytest.mark.parametrize("name", LOGS)
def test_each_seconds_requests_are_spread_across_it_with_their_paths(replayed, name):
    assert replayed(name, LOGS[name], duration=3).scored.times == [0, 0.5, 1, 1.5, 2, 2.5]
    assert replayed(name, LOGS[name], paths=True).scored.routes == [request for _, request in REQUESTS]
    assert replayed(name, LOGS[name], only="POST /ask").scored.times == [0, 1]


def test_only_a_request_that_may_have_had_a_body_takes_a_row(replayed, tmp_path):
    (tmp_path / "q.csv").write_text("input,expected\nfever?,rest\n")
    played = replayed("a.log", COMBINED, paths=True, load={"dataset": "q.csv", "body": "{{ input }}"})
    template = HttpTemplate(played.load.as_steps()[0])
    posted, got = (
        template.render(Values("", played.fields(request), {}, {}, request.route)).message
        for request in list(played.requests())[:2]
    )
    assert (posted.split(b"\r\n")[0], posted[-6:]) == (b"POST /ask HTTP/1.1", b"fever?")
    assert got.startswith(b"GET /find?q=a%20b HTTP/1.1\r\nHost: app:8000\r\n")
    assert b"Content-" not in got
    assert played.scored.rows == [0, None, 0, None]


def test_a_recorded_path_stays_a_path(replayed):
    paths = ["/a b\r\nX: y", "http://elsewhere.test?z", "/caf\\xC3\\xA9/é", "*"]
    log = "".join(json.dumps({"time_s": at, "method": "get", "path": p}) + "\n" for at, p in enumerate(paths))
    played = replayed("a.jsonl", log, duration=3, paths=True)
    assert played.scored.routes == ["GET /a%20b%0D%0AX:%20y", "GET /?z", "GET /caf%C3%A9/%C3%A9"]
    assert "record no path are left out: 1" in played.notes[0]


def test_other_lines_of_a_log_are_counted_in_a_note(replayed):
    played = replayed("a.log", f'starting\n{COMBINED}1.1.1.1 - - [{clock(9)}] "\\x16\\x03" 400 0\n')
    assert (played.scheduled, played.notes[0][-12:]) == (4, "left out: 2.")


@pytest.mark.parametrize(
    ("name", "content", "keys", "message"),
    [
        ("a.log", "hello\n", {}, "not an access log"),
        ("a.log.gz", b"\x1f\x8b\x08 cut short", {}, "a.log.gz: "),
        ("a.log", COMBINED.encode("utf-16"), {}, "a.log:1: not UTF-8"),
        ("a.log", COMBINED, {"only": "/absent"}, "no row records a request that holds '/absent'"),
        ("a.csv", "time\n1\n2\n", {"paths": True}, "no row records a path"),
        ("a.jsonl", '{"ts": 1}\n{"ts"\n{"ts": 2}\n', {}, "a.jsonl:2: not valid JSON"),
        ("a.har", '{"log": {"entries": [3]}}', {}, r"entries\[0\]"),
    ],
)
def test_bad_logs_name_the_cause(replayed, name, content, keys, message):
    with pytest.raises(InputError, match=message):
        replayed(name, content, **keys)


def test_recorded_paths_never_override_one_that_was_typed(replayed):
    with pytest.raises(ValueError, match="has no path"):
        replayed("a.log", COMBINED, paths=True, load={"url": "http://app:8000/ask"})


def test_a_unit_is_stated_or_asked_for(replayed):
    pairs = "offset\n" + "".join(f"{tick * 500}\n" * 2 for tick in range(8))
    with pytest.raises(InputError, match="`unit: s` or `unit: ms`"):
        replayed("a.csv", pairs, duration=4)
    assert replayed("a.csv", pairs, duration=4, unit="ms").scheduled == 16
    assert replayed("a.csv", pairs, duration=4, unit="s").scored.times == [0, 0]
    assert replayed("a.csv", pairs, duration=4, load={"rate": "4/s"}).scheduled == 16
    long = replayed("b.csv", "offset\n" + "".join(f"{second}\n" for second in range(100)), duration=4)
    assert (long.scheduled, long.notes[0][:15]) == (4, "Read as seconds")
    sizes = {"input_length": 1, "output_length": 1, "hash_ids": []}
    mooncake = "".join(json.dumps({"timestamp": at, **sizes}) + "\n" for at in (0, 250, 500))
    assert replayed("m.jsonl", mooncake, duration=1).scored.times == [0, 0.25, 0.5, 0.75]


def test_copies_each_play_their_own_stretch_of_a_trace(condition, tmp_path):
    (tmp_path / "t.csv").write_text("time_s\n" + "".join(f"{n + n % 3 / 4}\n" for n in range(60)))
    load = condition(rate=None, arrivals={"trace": "t.csv"}).loads[0]
    short, whole = (Scheduler(load, list("abcdefgh"), 0, 0, duration).scored(0) for duration in (9, 70))
    assert [each.times for each in short] == [[at for at in each.times if at < 9] for each in whole]


def test_memory_does_not_grow_with_the_lines_that_are_not_played(replayed):
    def peak(count):
        log = "".join(f'{{"time_ms": {n * 100}}}\n' for n in range(count)).encode()
        tracemalloc.start()
        try:
            assert replayed(f"{count}.jsonl", log).scheduled == 20
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(20_000) < peak(2_000) + 600_000


def test_a_log_past_the_limit_is_refused_before_it_is_parsed(replayed, monkeypatch):
    monkeypatch.setattr(lines, "MOST_LINES", 3)
    with pytest.raises(InputError, match="limit of 3 lines"):
        replayed("a.jsonl", "{\n" * 4)
