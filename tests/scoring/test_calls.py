"""Retries and fallbacks, on made-up histories in which it is known what caused each call."""

from collections import defaultdict
from random import Random

import pytest

from testbed.history.calls import Call
from testbed.history.format_1 import upgrade_calls
from tests.support.histories import BLACKOUT, ZERO, Run, kinds

SERVICES = {"app": {"image": "app"}, "llm": {"image": "llm", "site": "cloud"}, "spare": {"image": "spare"}}
REFUSAL = BLACKOUT | {"fault": "http", "service": "llm", "port": 8000, "status": 503, "retry_after": "5s"}
STANDBY = {"fallback": {"service": "spare"}}
WORK, TIMES = "POST /chat", [index / 2 for index in range(120)]


def is_down(t):
    return 20 <= t < 35


class Calls:
    def __init__(self):
        self._by_edge = defaultdict(list)

    def add(self, start, took=0.01, ending=200, route=WORK, edge=("app", "llm"), trace=None):
        self._by_edge[edge, route].append(Call(ZERO + start, ZERO + start + took, ending, route and 0, trace))
        return start + took

    def tries(self, count, at, wait=0.002, **how):
        t = at + 0.003
        for _ in range(count if is_down(at) else 1):
            t = self.add(
                t, **({"ending": 503} | how if is_down(at) else {"edge": how.get("edge", ("app", "llm"))})
            )
            t += wait
        return t - wait

    def poll(self, sleep, route, down=None, edge=("app", "llm")):
        t = -0.97
        while t < 60:
            t = self.add(t, **{"route": route, "edge": edge} | (down if down and is_down(t) else {})) + sleep(
                t
            )

    def events(self):
        common = {"type": "calls", "t": 70, "port": 8000}
        return [
            common
            | {"caller": caller, "service": service, "routes": [route] if route else [], "calls": calls}
            for ((caller, service), route), calls in self._by_edge.items()
        ]


def scored(path, calls, behave=lambda at: "ok", load=None, fault=REFUSAL, extra=(), **keys):
    run = Run(path, load, **{"services": SERVICES, "timeline": [fault]} | keys)
    result = run.play(behave, [*calls.events(), *extra]).score()
    return result.conditions["stressed"], result.findings


@pytest.mark.parametrize("route", ["GET /healthz", "GET /queue", WORK])
@pytest.mark.parametrize("tries", [1, 3])
def test_a_poller_neither_hides_a_storm_nor_makes_one(tmp_path, route, tries):
    calls = Calls()
    calls.poll(lambda t: 0.03 if is_down(t) else 0.11, route)
    for at in TIMES:
        calls.tries(tries, at)
    stressed, found = scored(tmp_path, calls)
    assert stressed.metrics["retry_amplification"] == pytest.approx(tries, rel=0.05)
    assert ("retry_storm" in kinds(found)) == (tries == 3)


@pytest.mark.parametrize("sleep_when_down", [0.7, 0.23])
def test_in_an_outage_a_poller_is_known_by_its_rhythm(tmp_path, sleep_when_down):
    """No path can be seen, and some request is always in flight."""
    calls, hanging = Calls(), {"ending": "abandoned", "route": None, "took": 0.41}
    calls.poll(lambda t: sleep_when_down if is_down(t) else 0.7, "GET /health", hanging)
    ends = {at: calls.tries(2, at, wait=0.3, **hanging | {"took": 0.9}) for at in TIMES}
    stressed, _ = scored(tmp_path, calls, lambda at: {"latency": ends[at] - at + 0.002}, fault=BLACKOUT)
    assert stressed.metrics["retry_amplification"] == pytest.approx(2, rel=0.05)


def test_a_poller_that_cannot_be_told_from_retries_leaves_only_bounds(tmp_path):
    calls, dice = Calls(), Random(1)
    refused = {"ending": "reset", "route": None}
    calls.poll(lambda t: dice.uniform(0.05, 0.5), "GET /health", refused)
    for at in TIMES:
        calls.tries(2, at, wait=dice.uniform(0.1, 0.5), **refused)
    stressed, _ = scored(tmp_path, calls, lambda at: {"latency": 0.9}, fault=BLACKOUT)
    assert stressed.metrics["retry_amplification"] is None
    assert "could not all be told" in stressed.unmeasured["retry_amplification"]
    assert 0.9 <= stressed.at_least["retry_amplification"] <= 2 <= stressed.at_most["retry_amplification"]

    gates = [f"retry_amplification {bound}" for bound in ("<= 0.5", "<= 2", "== 2", "<= 6", ">= 6")]
    run = Run(tmp_path / "gated", services=SERVICES, timeline=[BLACKOUT], expect=gates)
    judged = run.play(lambda at: {"latency": 0.9}, calls.events()).score().gates
    assert [gate.verdict for gate in judged] == ["fail", "inconclusive", "inconclusive", "pass", "fail"]


def test_a_trace_tells_apart_what_timing_cannot(tmp_path):
    calls, dice = Calls(), Random(1)
    calls.poll(lambda t: dice.uniform(0.05, 0.5), WORK)
    for at in TIMES:
        for _ in range(3 if is_down(at) else 1):
            calls.add(at + dice.uniform(0, 0.8), ending=503 if is_down(at) else 200, trace=int(at * 2))
    stressed, _ = scored(tmp_path, calls, lambda at: {"latency": 0.9, "trace": int(at * 2)})
    assert stressed.metrics["retry_amplification"] == 3


def test_retries_of_work_that_follows_the_answer_are_no_pollers(tmp_path):
    calls = Calls()
    for at in TIMES:
        calls.tries(3, at + (0.03 if at else 0.2), wait=0.13)  # The first has a library to load.
    stressed, _ = scored(tmp_path, calls, lambda at: {"latency": 0.02})
    assert stressed.metrics["retry_amplification"] == 3


def test_the_loads_own_retries_are_not_the_systems(tmp_path):
    calls = Calls()
    for at in TIMES:
        calls.tries(3, at)
    stressed, found = scored(tmp_path, calls, lambda at: {"attempts": 3 if is_down(at) else 1})
    assert stressed.metrics["retry_amplification"] == 1
    assert not {"retries", "retry_storm", "retry_after_ignored"} & set(kinds(found))


def test_the_worst_dependency_counts_however_busy_the_others_are(tmp_path):
    calls = Calls()
    for at in TIMES:
        calls.tries(3, at)
        for step in range(8):
            calls.add(at + 0.06 + step * 0.012, edge=("app", "spare"))
    assert scored(tmp_path, calls)[0].metrics["retry_amplification"] == 3


def test_failing_over_to_a_peer_is_no_retry(tmp_path):
    calls = Calls()
    for index, at in enumerate(TIMES):
        end = calls.tries(1, at) if index % 4 else at
        if is_down(at) or not index % 4:
            calls.add(end + 0.002, edge=("app", "spare"))
    assert scored(tmp_path, calls)[0].metrics["retry_amplification"] == pytest.approx(1, abs=0.05)


def test_only_the_service_that_retried_is_blamed(tmp_path):
    calls = Calls()
    for at in TIMES:
        calls.tries(3, at, edge=("app", "spare"))
        calls.tries(3, at + 0.001, edge=("spare", "llm"))
    stressed, found = scored(tmp_path, calls)
    assert stressed.metrics["retry_amplification"] == 3
    assert {f.service for f in found if f.kind in ("retries", "retry_storm", "retry_after_ignored")} == {
        "app"
    }


def test_a_failed_lookup_is_a_call_and_one_that_led_to_a_call_is_not_another(tmp_path):
    calls, lookups = Calls(), []
    for at in TIMES:
        if is_down(at):
            lookups += [(ZERO + at + 0.01 * n, 0.004, "servfail") for n in (1, 2, 3, 4)]
        else:
            lookups.append((ZERO + at, 0.002, "found"))
            calls.tries(1, at)
    event = {"type": "lookups", "t": 70, "caller": "app", "name": "llm", "service": "llm", "lookups": lookups}
    stressed, _ = scored(tmp_path, calls, fault=BLACKOUT | {"fault": "dns"}, extra=[event])
    assert stressed.metrics["retry_amplification"] == 4


@pytest.mark.parametrize(("hit_takes", "named"), [(0.002, ["retry_after_ignored"]), (0.4, [])])
def test_a_cache_earns_no_credit_for_honouring_retry_after(tmp_path, hit_takes, named):
    calls = Calls()
    misses = {at: calls.tries(3, at, wait=0.55) - at + 0.002 for at in TIMES[::4]}
    _, found = scored(tmp_path, calls, lambda at: {"latency": misses.get(at, hit_takes)})
    assert [kind for kind in kinds(found) if kind.startswith("retry_after")] == named


def test_calls_that_were_not_recorded_measure_nothing(tmp_path):
    calls = Calls()
    for at in TIMES[:44]:
        calls.tries(1, at)
    stop = {"type": "unwatched", "t": ZERO + 22, "detail": "too many calls"}
    stressed, _ = scored(tmp_path, calls, load=STANDBY, extra=[stop])
    assert stressed.unmeasured["retry_amplification"] == "too many calls"
    assert {"fallback_rate", "time_to_fallback"} <= stressed.unmeasured.keys()


@pytest.mark.parametrize("route", ["GET /health", "GET /", WORK])
@pytest.mark.parametrize("falls_back", [False, True])
def test_a_probe_of_the_standby_is_no_fallback(tmp_path, route, falls_back):
    calls = Calls()
    calls.poll(lambda t: 0.83, route, edge=("app", "spare"))
    for at in filter(is_down, TIMES if falls_back else []):
        calls.add(at + 1.18, edge=("app", "spare"))
    stressed, _ = scored(tmp_path, calls, lambda at: {"latency": 1.2}, STANDBY)
    assert stressed.metrics["fallback_rate"] == 0.25 * falls_back
    assert stressed.during["blackout"].outcomes["fallback"] == 30 * falls_back


@pytest.mark.parametrize("second_route", [WORK, "POST /embed"])
def test_two_calls_to_the_standby_serve_one_request(tmp_path, second_route):
    calls = Calls()
    for at in filter(is_down, TIMES[::2]):
        end = calls.add(at + 0.7, 0.2, route=second_route, edge=("app", "spare"))
        calls.add(end + 0.002, 0.29, edge=("app", "spare"))
    stressed, _ = scored(tmp_path, calls, lambda at: {"latency": 1.2}, STANDBY)
    assert stressed.outcomes["fallback"] == 15


@pytest.mark.parametrize("is_traced", [False, True])
def test_a_standby_that_is_always_asked_serves_only_where_the_model_failed(tmp_path, is_traced):
    calls = Calls()
    for at in TIMES:
        trace = int(at * 2) if is_traced else None
        calls.add(at + 0.003, 0.06, edge=("app", "spare"), trace=trace)
        calls.add(at + 0.004, 0.19, ending=503 if is_down(at) else 200, trace=trace)
    stressed, _ = scored(tmp_path, calls, lambda at: {"latency": 0.2, "trace": int(at * 2)}, STANDBY)
    assert stressed.metrics["fallback_rate"] == 0.25
    assert stressed.during["blackout"].outcomes["fallback"] == 30


@pytest.mark.parametrize(("fallback_route", "rate"), [(WORK, 0.25), ("POST /embed", 0.25), (None, None)])
def test_a_step_that_the_normal_path_takes_at_the_standby_is_no_fallback(tmp_path, fallback_route, rate):
    calls = Calls()
    for at in TIMES:
        end = calls.add(at + 0.003, 0.04, route="POST /embed", edge=("app", "spare"))
        end = calls.add(end + 0.002, *(0.05, 503) if is_down(at) else (0.15, 200))
        if is_down(at) and fallback_route:
            calls.add(end + 0.002, 0.1, route=fallback_route, edge=("app", "spare"))
    stressed, _ = scored(tmp_path, calls, lambda at: {"latency": 0.2}, STANDBY)
    assert stressed.metrics["fallback_rate"] == rate
    assert stressed.outcomes["fallback"] == (30 if rate else 0)


def test_a_call_that_follows_every_answer_hides_no_fallback(tmp_path):
    calls = Calls()
    for at in TIMES:
        end = calls.add(at + 0.003, *(0.02, 503) if is_down(at) else (0.1, 200))
        if is_down(at):
            end = calls.add(end + 0.002, 0.08, edge=("app", "spare"))
        calls.add(end + 0.002, 0.09, route="POST /audit")
    assert scored(tmp_path, calls, lambda at: {"latency": 0.2}, STANDBY)[0].metrics["fallback_rate"] == 0.25


def test_a_standby_that_failed_served_nobody(tmp_path):
    calls = Calls()
    for at in filter(is_down, TIMES):
        calls.add(at + 0.18, ending=500, edge=("app", "spare"))
    assert scored(tmp_path, calls, load=STANDBY)[0].metrics["fallback_rate"] == 0


def test_a_wrong_answer_from_a_fallback_is_still_one_that_it_served(tmp_path):
    wrong = {"body": '{"answer": "Lyon", "degraded": true}'}
    stressed, found = scored(tmp_path, Calls(), lambda at: wrong if is_down(at) else "ok")
    assert [stressed.metrics[m] for m in ("fallback_rate", "wrong_rate", "success_rate")] == [
        0.25,
        0.25,
        0.75,
    ]
    assert "wrong_fallbacks" in kinds(found)


@pytest.mark.parametrize("standing", [lambda index: index % 10 == 1, lambda index: index % 7 == 6])
@pytest.mark.parametrize("others", ["timeout", "fallback"])
def test_a_fallback_that_comes_anyway_is_not_the_faults(tmp_path, standing, others):
    """By row, and then on any row."""

    def behave(at):
        if standing(int(at * 2)):
            return "fallback"
        slowly = {"latency": 3, "body": '{"answer": "Paris", "degraded": true}'}
        return "ok" if not is_down(at) else slowly if others == "fallback" else others

    stressed, _ = scored(tmp_path, Calls(), behave)
    if others == "timeout":
        assert (stressed.metrics["time_to_fallback"], stressed.at_least["time_to_fallback"]) == (None, 15)
    else:
        assert stressed.metrics["time_to_fallback"] == 3


@pytest.mark.parametrize(("always_marked", "during", "overall"), [({1}, 0, 0.1), (range(10), 1, 1)])
def test_a_row_that_is_always_marked_adds_nothing_to_a_faults_rate(tmp_path, always_marked, during, overall):
    def behave(at):
        return "fallback" if int(at * 2) % 10 in always_marked else "timeout" if is_down(at) else "ok"

    stressed, _ = scored(tmp_path, Calls(), behave)
    assert stressed.during["blackout"].metrics["fallback_rate"] == during
    assert stressed.metrics["fallback_rate"] == overall


def test_the_calls_of_format_1_are_joined_with_their_failures():
    old = {"type": "calls", "t": 9, "caller": "app", "service": "llm"}
    events = [old | {"times": [1, 2], "failures": [[2.1, 503]]}, old | {"times": [3], "failures": [[3.2, 0]]}]
    (event,) = upgrade_calls(events)
    assert sorted(call[:3] for call in event["calls"]) == [
        (1, 1, "unknown"),
        (2, 2.1, 503),
        (3, 3.2, "reset"),
    ]


def test_retries_with_a_steady_backoff_are_told_from_a_poller_that_hurries(tmp_path):
    calls, refused = Calls(), {"ending": "reset", "route": None, "took": 0.001}
    calls.poll(lambda t: 0.31 if is_down(t) else 0.7, "GET /", refused)
    ends = {at: calls.tries(3, at, wait=0.4, **refused) for at in TIMES}
    stressed, _ = scored(tmp_path, calls, lambda at: {"latency": ends[at] - at + 0.002}, fault=BLACKOUT)
    assert stressed.metrics["retry_amplification"] == pytest.approx(3, rel=0.03)


def test_tries_that_may_have_shared_one_hung_lookup_are_not_counted_as_few(tmp_path):
    calls = Calls()
    for at in TIMES[:40]:
        calls.tries(1, at)
    event = {"type": "lookups", "t": 70, "caller": "app", "name": "llm", "service": "llm"}
    event["lookups"] = [(ZERO + 20.01, 10, "unanswered")]
    stressed, _ = scored(tmp_path, calls, lambda at: {"latency": 2 if is_down(at) else 0.2}, extra=[event])
    assert "while one lookup of its name hung" in stressed.unmeasured["retry_amplification"]


def test_a_fault_finds_the_port_of_a_store_that_only_verify_names(tmp_path):
    load = {"json": {"id": "{{ id }}"}, "verify": {"url": "http://llm:8123/rows", "ids": "$[*]"}}
    fault = {key: value for key, value in REFUSAL.items() if key != "port"}
    run = Run(tmp_path, load, services=SERVICES, timeline=[fault])
    assert run.plan.conditions["stressed"].faults[0].spec.port == 8123
