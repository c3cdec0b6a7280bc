"""Why gates failed, in made-up histories with one known cause, and in ones that only look like another."""

from random import Random

import pytest

from testbed.scoring.journeys import journeys
from testbed.scoring.reasons.of_totals import OF_TOTALS
from testbed.scoring.reasons.server_timing import timed_parts
from testbed.spec.metrics import METRICS
from tests.support.histories import BLACKOUT, ZERO, Run, between, service, traffic, usage
from tests.support.journeys import System, Workers, arrivals

QUICK, ALL_SUCCEED = "latency_p95 <= 1.5s", "success_rate >= 99%"
DOWN = {"name": "down", "at": "10s", "for": "10s"}
FAR = {"delivered": 0.6, "sent": 300, "received": 300}  # Two round trips of 3G.


def cause(reason):
    return reason.kind, reason.service or reason.link


@pytest.mark.parametrize(("rate", "seed"), [(2, None), (15, 1)])
@pytest.mark.parametrize("slow", ["index", "rank", "app"])
def test_the_step_that_is_sometimes_slow_is_named_and_not_the_one_that_always_takes_longest(
    tmp_path, slow, rate, seed
):
    system = System(tmp_path, "latency_p95 <= 2s", profile="3G")
    for number, at in enumerate(arrivals(rate, seed)):
        t = at
        for name in ("index", "app", "rank"):
            took = 0.05 + 0.9 * (name == slow and number % 5 == 4 and at > 8)
            t = t + took if name == "app" else system.call(t, name, took)
        system.request(at, system.call(t, "llm", 1.1, **FAR))
    reason = system.why()
    assert cause(reason) == ("slow_service", slow)
    assert 8 < reason.since < 11 and reason.share > 0.9


def test_time_is_followed_down_a_chain_and_past_a_call_made_beside_it(tmp_path):
    system = System(tmp_path, QUICK)
    for at in arrivals(4, 2):
        system.call(at, "llm", 1.2)
        system.request(at, system.call(at, "index", system.call(at + 0.01, "rank", 2, caller="index") - at))
    assert cause(system.why()) == ("slow_service", "rank")


@pytest.mark.parametrize(("workers", "each", "seed"), [(1, 0.3, None), (1, 1, 3), (4, 1.1, 4)])
@pytest.mark.parametrize("where", ["app", "index"])
def test_a_queue_is_found_where_it_is(tmp_path, where, workers, each, seed):
    system, pool = System(tmp_path, QUICK), Workers(workers)
    for at in arrivals(4, seed):
        end = pool.turn(at, each) + each
        system.request(at, end if where == "app" else system.call(at, "index", end - at))
    assert cause(system.why()) == ("queue", where)


def test_a_queue_says_what_its_turns_went_on(tmp_path):
    system, pool = System(tmp_path, QUICK), Workers(1)
    for at in arrivals(4):
        system.request(at, system.call(pool.turn(at, 0.402), "index", 0.4))
    reason = system.why()
    assert cause(reason) == ("queue", "app") and "400 ms, went in index" in reason.text


@pytest.mark.parametrize(("rate", "usual", "seed"), [(1, 0.6, 1), (2, 0.6, None), (8, 0.05, 2), (8, 2, 3)])
def test_a_service_that_turns_slow_holds_many_but_is_no_queue(tmp_path, rate, usual, seed):
    system = System(tmp_path, QUICK)
    for at in arrivals(rate, seed):
        system.request(at, system.call(at, "index", 2 if 10 <= at < 22 else usual))
    assert cause(system.why()) == ("slow_service", "index")


@pytest.mark.parametrize(
    ("app", "index", "expected"),
    [
        ({"busy": 1}, {}, "cpu"),
        ({"busy": 1, "reread": 80e6}, {}, "thrashing"),
        ({"busy": 0.02}, {"busy": 1, "reread": 80e6}, "slow_service"),
    ],
)
def test_only_a_services_own_strain_explains_its_time(tmp_path, app, index, expected):
    system = System(tmp_path, QUICK)
    system.uses(128 * 2**20, app=app, index=index)
    for at in arrivals(2):
        system.request(at, at + 2)
    assert cause(system.why()) == (expected, "app")


def test_a_busy_service_that_serves_others_meanwhile_is_not_short_of_a_core(tmp_path):
    system = System(tmp_path, QUICK)
    system.uses(app={"busy": 0.8})
    for number, at in enumerate(arrivals(10)):
        system.request(at, at + (2 if number % 10 == 0 else 0.08))
    assert cause(system.why()) == ("slow_service", "app")


@pytest.mark.parametrize(
    ("use", "delivered", "expected"),
    [(1, 2.8, ("full_link", "uplink")), (1, 0.7, ("slow_service", "llm")), (0.01, 2.8, ("unknown", None))],
)
def test_a_full_link_is_blamed_only_for_the_time_that_requests_spent_on_it(
    tmp_path, use, delivered, expected
):
    system = System(tmp_path, QUICK, profile="3G")
    system.link(up=lambda t: use)
    for at in arrivals(2):
        system.request(at, system.call(at, "llm", 3, **FAR | {"delivered": delivered}))
    assert cause(system.why()) == expected


@pytest.mark.parametrize(("every", "expected"), [(12, "unknown"), (1, "slow_service")])
def test_waits_as_rare_as_lost_replies_are_not_put_down_to_the_service(tmp_path, every, expected):
    system = System(tmp_path, QUICK, profile="3G")
    system.link(loss=0.04)
    for number, at in enumerate(arrivals(2)):
        system.request(at, system.call(at, "llm", 0.7 + 1.5 * (number % every == 0), **FAR))
    assert system.why().kind == expected


def test_a_backend_that_keeps_pace_with_a_users_full_link_is_not_blamed(tmp_path):
    far = {name: {"image": name, "site": "cloud"} for name in ("app", "index")}
    system = System(tmp_path, QUICK, profile="3G", services=far, load={"from": "device"})
    system.link(up=lambda t: 1)
    for at in arrivals(1):
        system.call(at + 0.45, "index", 2.4)
        system.request(at, at + 3.01, sends=[["app", 0, 3.01, 200, 0, 0.3, 3, 3.01, 200_000, 90]])
    assert cause(system.why()) == ("full_link", "uplink")


def test_many_quick_calls_are_no_slow_service(tmp_path):
    system = System(tmp_path, QUICK)
    for at in arrivals(2, 8):
        t = at
        for _ in range(20):
            t = system.call(t, "index", 0.1)
        system.request(at, t)
    assert cause(system.why()) == ("many_calls", "index")


def test_requests_stuck_behind_one_hung_call_are_put_down_to_the_outage(tmp_path):
    system, pool = System(tmp_path, ALL_SUCCEED, timeline=[DOWN | {"fault": "outage"}]), Workers(1)
    for at in arrivals(2):
        took = 10.5 if at == 10 else 0.02
        system.request(at, system.call(pool.turn(at, took + 0.002), "llm", took, delivered=took - 0.01))
    reason = system.why()
    assert cause(reason) == ("outage", "uplink") and reason.fault == "down"
    assert "waited in app" in reason.text


@pytest.mark.parametrize("status", [200, 511])
def test_what_a_sign_in_page_answers_is_not_put_down_to_the_service(tmp_path, status):
    system = System(tmp_path, ALL_SUCCEED, timeline=[DOWN | {"fault": "portal"}])
    for at in arrivals(2):
        is_down = 10 <= at < 20
        end = system.call(at, "llm", 0.1, status if is_down else 200)
        system.request(at, end, "declined" if is_down else "ok")
    assert cause(system.why()) == ("blocked", "uplink")


def test_a_reply_too_large_for_the_path_is_not_a_slow_service(tmp_path):
    system = System(tmp_path, ALL_SUCCEED, profile="3G")
    system.link(loss=0.4, why="mtu")
    for at in arrivals(2):
        system.request(at, system.call(at, "llm", 9, "abandoned", **FAR))
    reason = system.why()
    assert cause(reason) == ("blocked", "uplink") and "too large" in reason.text


def test_a_hung_lookup_is_named(tmp_path):
    system, lookups = System(tmp_path, ALL_SUCCEED, timeline=[DOWN | {"fault": "dns"}]), []
    for at in arrivals(2):
        hangs = 10 <= at < 20
        lookups.append((ZERO + at + 0.001, 10 if hangs else 0.001, "unanswered" if hangs else "found"))
        system.request(at, at + 10 if hangs else system.call(at + 0.002, "llm", 0.2))
    about = {"caller": "app", "name": "llm", "service": "llm"}
    system.events.append({"type": "lookups", "t": 99, "lookups": lookups} | about)
    reason = system.why()
    assert (reason.kind, reason.fault, reason.since) == ("lookup", "down", 10)
    assert "lookups of llm went unanswered" in reason.text


@pytest.mark.parametrize("gate", [QUICK, "retry_amplification <= 2"])
def test_retries_are_counted(tmp_path, gate):
    fault = DOWN | {"fault": "http", "service": "index", "port": 80, "status": 503}
    system = System(tmp_path, gate, timeline=[fault])
    for at in arrivals(3, 5):
        t = at
        for _ in range(7 * (10 <= at < 20)):
            t = system.call(t, "index", 0.25, 503)
        system.request(at, system.call(t, "index", 0.25))
    reason = system.why()
    assert (reason.kind, reason.fault) == ("retries", "down") and "app retried index" in reason.text
    assert "8 tries" in reason.text or "8.0 times" in reason.text


def test_retries_after_a_pause_stay_with_their_own_requests(tmp_path):
    system, dice = System(tmp_path, "latency_max <= 2s"), Random(2)
    for at in arrivals(3, 9):
        t = at
        for _ in range(dice.choice([0, 1, 2, 3])):
            t = system.call(t, "index", 0.01, 503) + 0.7
        system.request(at, system.call(t, "index", 0.01))
    assert "first after 700 ms, 4 tries a request" in system.why().text


def test_an_error_is_followed_to_where_it_began_past_a_call_that_always_fails(tmp_path):
    system = System(tmp_path, ALL_SUCCEED)
    for at in arrivals(2):
        status = 500 if at >= 12 else 200
        system.call(at + 0.01, "llm", 0.05, status, caller="index")
        t = system.call(at, "index", 0.1, status)
        system.request(at, system.call(t, "rank", 0.01, 404), "declined" if at >= 12 else "ok")
    reason = system.why()
    assert cause(reason) == ("service_error", "llm") and "status 500" in reason.text and reason.since == 12


def test_a_breaker_that_stays_open_is_followed_to_the_call_that_opened_it(tmp_path):
    system = System(tmp_path, ALL_SUCCEED)
    for at in arrivals(2):
        end = system.call(at, "index", 0.1, 200 if at < 10 else 500) if at < 11 else at + 0.002
        system.request(at, end, "ok" if at < 10 else "declined")
    reason = system.why()
    assert cause(reason) == ("service_error", "index") and "app then stopped calling" in reason.text


def test_refused_calls_name_the_service_that_had_died(tmp_path):
    system = System(tmp_path, ALL_SUCCEED)
    system.events.append(service("exited", 10.1, "index", cause="oom"))
    for at in arrivals(2):
        end = system.call(at, "index", 0.001, 200 if at < 10 else "reset")
        system.request(at, end, "ok" if at < 10 else "declined")
    reason = system.why()
    assert cause(reason) == ("service_down", "index") and "OOM-killed" in reason.text


def test_a_reply_that_stalls_is_not_time_in_its_reader(tmp_path):
    system = System(tmp_path, ALL_SUCCEED)
    for at in arrivals(2):
        system.call(at, "index", 0.1, unfinished=20 if at >= 10 else None)
        system.request(at, at + (20 if at >= 10 else 0.11))
    assert cause(system.why()) == ("slow_service", "index")


@pytest.mark.parametrize(
    "unseen", ["multiplexed", "unwatched", "in the background", "not waited for", "broker"]
)
def test_what_the_record_cannot_tell_apart_is_unknown(tmp_path, unseen):
    system, dice = System(tmp_path, QUICK), Random(1)
    for number, at in enumerate(arrivals(0.4, 6)):
        is_slow = number % 2 or unseen != "not waited for"
        system.request(at, at + (2.003 if is_slow else 0.1))
        if unseen == "multiplexed":
            system.call(at, "index", 0.2, "unknown")
        elif unseen == "not waited for":
            system.call(at, "index", 1.5)
        elif unseen == "broker":
            system.call(at, "index", 2, "answered", route="")
            system.call(at, "index", 0.01, "answered", caller="rank", route="")
    t = -4
    while unseen == "in the background" and t < 30:
        t = system.call(t, "index", dice.uniform(1.2, 1.3))
    if unseen == "unwatched":
        system.events.append({"type": "unwatched", "t": 0, "detail": "too many"})
    reason = system.why()
    assert reason.kind == "unknown" or (unseen == "in the background" and reason.service == "app")


def test_server_timing_names_the_part_of_a_service_and_no_description(tmp_path):
    system = System(tmp_path, QUICK)
    header = 'total;dur=2100, index;dur=100, rerank;desc="Amina, dur=9";dur=1990, junk, x;dur=nan'
    assert timed_parts({"headers": {"server-timing": header}}) == {"total": 2.1, "index": 0.1, "rerank": 1.99}
    for at in arrivals(2):
        system.request(at, system.call(at, "index", 0.1) + 2, headers={"server-timing": header})
    reason = system.why()
    assert cause(reason) == ("slow_service", "app") and "calls rerank" in reason.text


def test_a_gate_on_a_subgroup_or_a_fault_is_explained_by_its_own_requests(tmp_path):
    gates = [f"{QUICK} during down", f"{QUICK} for each topic"]
    system = System(tmp_path, *gates, timeline=[DOWN | {"fault": "pause", "service": "llm"}])
    for at in arrivals(2):
        slow, took = ("index", 2) if 10 <= at < 20 else ("rank", 3)
        system.request(at, system.call(at, slow, took), fields={"topic": slow}, row=took)
    during, for_each = system.saved().score().gates
    assert [reason.service for reason in during.why + for_each.why] == ["index", "rank"]
    assert during.why[0].fault is None  # It was aimed elsewhere.


def test_the_slow_step_is_named(tmp_path):
    steps = [{"name": name, "url": f"http://{name}:80/"} for name in ("app", "index")]
    system = System(tmp_path, QUICK, load={"url": None, "steps": steps})
    for at in arrivals(2):
        played = [{"at": 0, "latency": 0.1}, {"at": 0.1, "latency": 2}]
        system.request(at, at + 2.1, steps=played, sends=[["app", 0, 0.1, 200], ["index", 0.1, 2.1, 200]])
    reason = system.why()
    assert (reason.service, reason.step) == ("index", "index")


@pytest.mark.parametrize(("room", "expected"), [(50_000, ("slow_service", "index")), (9, ("unknown", None))])
def test_a_long_run_is_explained_from_a_sample(tmp_path, monkeypatch, room, expected):
    monkeypatch.setattr(journeys, "_MOST_READ", room)
    system = System(tmp_path, "latency_max <= 1s")
    for number, at in enumerate(arrivals(110, 7)):
        system.request(at, system.call(at, "index", 1.2 if number % 400 == 0 else 0.02))
    assert cause(system.why()) == expected


def test_every_metric_that_no_request_has_is_explained_from_the_whole_record():
    of_no_request = {name for name, m in METRICS.items() if not (m.is_of_requests or m.timed_from)}
    assert of_no_request <= OF_TOTALS.keys()


@pytest.mark.parametrize(
    ("since", "said"), [(0, "before any fault either"), (10, "while the fault down lasted")]
)
def test_a_fault_is_not_named_for_what_failed_before_it(tmp_path, since, said):
    system = System(tmp_path, f"{ALL_SUCCEED} during down", timeline=[DOWN | {"fault": "outage"}])
    for at in arrivals(2):
        system.request(at, at + 0.1, "error" if at >= since else "ok")
    assert said in system.why().text


def test_a_crash_that_no_request_felt_is_named_with_its_fault(tmp_path):
    system = System(tmp_path, "crashes == 0", timeline=[DOWN | {"fault": "outage"}], profile="3G")
    for at in arrivals(2):
        system.request(at, at + 0.1)
    system.events.append(service("exited", 12, cause="itself", exit_code=3) | {"service": "rank"})
    reason = system.why()
    assert (*cause(reason), reason.fault, reason.since) == ("service_down", "rank", "down", 12)
    assert reason.text.startswith("rank exited with code 3 once at 12.0 s")


@pytest.mark.parametrize("metric", ["startup_bytes", "total_bytes"])
@pytest.mark.parametrize(("fetched", "expected"), [(2e6, ("traffic", "index")), (2e3, ("unknown", None))])
def test_bytes_before_the_load_are_put_down_to_the_calls_that_carried_them(
    tmp_path, metric, fetched, expected
):
    system = System(tmp_path, f"{metric} <= 1MB", profile="3G")
    system.call(-2, "llm", 1, caller="index", sent=100, received=fetched)
    for at in arrivals(2):
        system.request(at, system.call(at, "llm", 1, **FAR))
    system.events += [traffic(-0.5, 2_100_000), traffic(30, 2_200_000)]
    assert cause(system.why()) == expected


@pytest.mark.parametrize("kind", ["timeout", "wrong", "fallback", "error"])
def test_every_failed_gate_has_a_why_and_no_other_has(tmp_path, kind, caplog):
    bounds = {"share": "50%", "seconds": "1s", "bytes": "1kB", "joules": "1mJ", "number": "1"}
    gates = [f"{name} {op} {bounds[m.unit]}" for name, m in METRICS.items() for op in ("<", ">")]
    run = Run(tmp_path, profile="3G, pi 4", timeline=[BLACKOUT], expect=gates)
    extra = [usage(1), usage(59), traffic(1), traffic(59, 10**6, 900), service("oom_killed", 9)]
    extra += [service("exited", 9, cause="oom"), service("restarted", 10), service("ready", 13)]
    result = run.play(between(20, 55, kind), extra).score()
    assert sum(gate.verdict == "fail" for gate in result.gates) > 15
    assert all(bool(gate.why) == (gate.verdict == "fail") for gate in result.gates)
    assert not caplog.records
