"""A deployed service's log against a run."""

import json
from datetime import UTC, datetime
from random import Random

import pytest

from testbed.cli import execute
from tests.support.saved_runs import DOUBT, NAIVE, saved

START = 1_770_000_000 // 86400 * 86400
POST = {"json": {"q": "x"}}


def stamp(at, form="%d/%b/%Y:%H:%M:%S +0000"):
    return datetime.fromtimestamp(START + at, UTC).strftime(form)


def nginx(at, status, wait, request="POST /ask"):
    return f'10.0.0.1 - - [{stamp(at)}] "{request} HTTP/1.1" {status} 12 "-" "app/1.250 (x 3s)" {wait:.3f}'


def as_json(at, status, wait, **more):
    return json.dumps({"ts": START + at, "status": status} | more)


FORMS = {
    "nginx": nginx,
    "nginx, labelled": lambda a, s, w: nginx(a, s, 0)[:-5] + f'uct="0.001" rt={w:.3f}',
    "traefik": lambda a, s, w: nginx(a, s, 0)[:-5] + f'7 "app@docker" "http://app" {w * 1000:.0f}ms',
    "envoy": lambda a, s, w: f'[{stamp(a, "%FT%TZ")}] "POST /ask HTTP/2" {s} - 10 12 {w * 1000:.0f} 3 "-"',
    "nginx json": lambda a, s, w: as_json(a, str(s), w, request="POST /api/ask?x=1", request_time=f"{w}"),
    "caddy": lambda a, s, w: as_json(a, s, w, duration=w, resp_headers={}),
    "traefik json": lambda a, s, w: json.dumps(
        {"time": START + a, "DownstreamStatus": s, "Duration": w * 1e9}
    ),
    "google": lambda a, s, w: json.dumps(
        {"timestamp": START + a, "httpRequest": {"status": s, "latency": f"{w}s"}}
    ),
    "pino": lambda a, s, w: json.dumps(
        {"time": (START + a) * 1000, "res": {"statusCode": s}, "responseTime": w * 1e3}
    ),
    "own": lambda a, s, w: as_json(a, s, w, elapsedMs=w * 1000),
}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Every request is answered in 200 ms, a quarter of them by the fallback."""
    return saved(tmp_path_factory.mktemp("drift") / "run", load=POST, expect=["success_rate >= 90%"])


@pytest.fixture
def drift(run, tmp_path, capsys):
    def compare(lines, *options, against=run, name="access.log"):
        (tmp_path / name).write_text("".join(f"{line}\n" for line in lines))
        code = execute(["drift", str(against), str(tmp_path / name), "--json", *options])
        output = capsys.readouterr()
        if code == 2:
            return output.err
        found = json.loads(output.out)
        assert code == {"no_drift": 0, "drift": 1, "inconclusive": 3}[found["verdict"]]
        assert execute(["drift", str(against), str(tmp_path / name), *options]) == code
        return (
            found
            | {change["metric"]: change for change in found["changes"]}
            | {"text": capsys.readouterr().out}
        )

    return compare


def field(form=nginx, wait=0.2, count=200, apart=1):
    return [form(place * apart, 200, wait) for place in range(count)]


@pytest.mark.parametrize("form", FORMS)
def test_statuses_and_waits_are_read_from_the_logs_that_teams_have(drift, form):
    replies = [(200, 0.75)] * 6 + [(503, 0.01), (500, 0.01), (499, 2.0), (200, 9.0), (304, 0.0)]
    found = drift(FORMS[form](at, *reply) for at, reply in enumerate(replies))
    names = ("reply_rate", "declined_rate", "error_rate", "timeout_rate", "latency_p50")
    assert [found[name]["candidate"]["value"] for name in names] == pytest.approx([0.6, 0.1, 0.1, 0.2, 0.75])
    assert found["latency_p95"]["candidate"] == {"value": None, "at_least": 5}


def test_a_field_like_the_card_has_not_drifted_whatever_else_is_logged(drift):
    found = drift(field() + [nginx(at, 500, 3, "GET /health") for at in range(50)])
    assert (found["verdict"], found["requests"]) == ("no_drift", 200)
    assert "Requests other than POST /ask are left out: 50" in found["text"]
    assert "lacks the field or header" in found["fallback_rate"]["reason"]


def test_a_slower_field_is_named(drift):
    found = drift(field(wait=0.9))
    assert (found["verdict"], found["latency_p50"]["finding"]) == ("drift", "worse")
    assert "latency_p50 200 ms to 900 ms" in found["text"]


def test_the_day_on_which_it_began_is_named_with_the_gate_that_fails(drift):
    random = Random(0)
    failing = [at > 4 * 86400 and random.random() < 0.5 for at in range(0, 6 * 86400, 600)]
    found = drift(nginx(place * 600, 502 if fails else 200, 0.2) for place, fails in enumerate(failing))
    assert [any(c["finding"] == "worse" for c in day["changes"]) for day in found["periods"]] == [
        0,
        0,
        0,
        0,
        1,
        1,
    ]
    assert f"first in the period from {stamp(4 * 86400, '%F')}" in found["text"]
    assert found["broken"] == ["the gate `success_rate >= 90%` fails in the field"]


def test_failures_too_rare_for_the_run_to_have_met_are_no_drift(drift):
    found = drift(nginx(at, 200 if at % 100 else 500, 0.2) for at in range(2000))
    assert (found["verdict"], found["reply_rate"]["finding"]) == ("no_drift", "noise")


def test_fallbacks_are_counted_where_the_log_holds_their_mark(drift):
    found = drift(as_json(at, 200, 0, duration_ms=200, degraded=at % 5 > 0) for at in range(200))
    assert (found["fallback_rate"]["candidate"]["value"], found["fallback_rate"]["finding"]) == (
        0.8,
        "changed",
    )


def test_a_header_marks_them_too(drift, tmp_path):
    against = saved(tmp_path / "run", load=POST | {"fallback": {"header": "X-Degraded"}})
    lines = [nginx(at, 200, 0.2) + f" upstream_http_x_degraded={'-1'[at % 2]}" for at in range(40)]
    assert drift(lines, against=against)["fallback_rate"]["candidate"]["value"] == 0.5


def test_a_log_that_flatters_the_field_can_show_it_worse_but_not_better(drift, tmp_path):
    near = saved(tmp_path / "near", NAIVE, load=POST)
    far = saved(tmp_path / "far", NAIVE, load=POST, services={"app": {"image": "app", "site": "cloud"}})
    assert drift(field(), against=near)["reply_rate"]["finding"] == "better"
    assert "crossed a link" in drift(field(), against=far)["reply_rate"]["reason"]
    assert drift(field(wait=2), against=far)["latency_p50"]["finding"] == "worse"
    untimed = drift((line[:-6] for line in field()), against=near)
    assert "came late" in untimed["reply_rate"]["reason"]
    assert "$request_time" in untimed["latency_p50"]["reason"]


def test_a_load_beyond_the_tested_one_is_said(drift):
    assert "reached 5/s, and the card holds only for 2/s" in drift(field(count=600, apart=0.2))["text"]


def test_a_number_with_no_unit_is_never_guessed(drift):
    apache = [line[:-5] + "900000" for line in field()]
    assert drift(apache)["latency_p50"]["finding"] == "untested"
    assert drift(apache, "--unit", "us")["latency_p50"]["candidate"]["value"] == 0.9
    table = ["Time,Status,Spent,Duration", *(f"{stamp(at, '%F %T')},200,300,7" for at in range(30))]
    assert "log.csv:2: Duration is 7; say in which unit" in drift(table, name="log.csv")
    assert (
        drift(table, "--wait", "spent", "--unit", "ms", name="log.csv")["latency_p50"]["candidate"]["value"]
        == 0.3
    )
    assert "--wait: unknown column 'spnt'" in drift(table, "--wait", "spnt", name="log.csv")


def test_what_cannot_be_compared_is_said(drift, tmp_path):
    other = [nginx(at, 200, 0.2, "POST /v2/answer") for at in range(30)]
    assert "choose with --only, from such as POST /v2/answer" in drift(other)
    assert drift(other, "--only", "/v2/answer")["verdict"] == "no_drift"
    assert "no request has a final status" in drift(json.dumps({"ts": START + at}) for at in range(3))
    assert drift(field(count=5))["obstacles"] == ["the log has fewer than 20 requests"]
    doubted = saved(tmp_path / "doubted", load=POST, play={"extra": [DOUBT]})
    assert drift(field(wait=3), against=doubted)["verdict"] == "inconclusive"
    retrying = saved(tmp_path / "retrying", load=POST | {"retry": {"attempts": 3}})
    assert drift(field(wait=3), against=retrying)["obstacles"] == ["no metric could be tested"]
    steps = saved(tmp_path / "steps", load={"url": None, "steps": [{"url": "http://app:8000/a"}] * 2})
    assert "is not one HTTP request" in drift(field(), against=steps)
