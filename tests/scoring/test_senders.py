"""Several loads, copies of a site, and loads that send little."""

import pytest

from tests.support.histories import BLACKOUT, ZERO, Run, between, kinds, play_workloads, traffic

EVEN = {"arrivals": "even"}
ONE_PHONE = BLACKOUT | {"link": "uplink-3"}


def phones(path, count, load=EVEN, **keys):
    keys = {"services": {"app": {"image": "app", "site": "cloud"}}} | keys
    return Run(path, load, sites={"device": {"count": count}}, **keys)


def two_loads(path, other_rate, *gates):
    loads = [EVEN | {"name": "ask", "rate": "1/s"}, EVEN | {"name": "search", "rate": other_rate}]
    return Run(path, loads, timeline=[BLACKOUT], expect=list(gates))


def test_each_phone_counts_only_in_its_own_outage(tmp_path):
    run = phones(tmp_path, 30, {"rate": "30/min"}, profile="3G intermittent", duration="120s")
    faults = run.plan.conditions["stressed"].faults

    def behave(site, load, at):
        own = (f for f in faults if f.spec.link == site.replace("device", "uplink"))
        return "error" if any(f.start <= at < f.end for f in own) else "ok"

    scores = play_workloads(run, behave).conditions["stressed"]
    during = scores.during["intermittent"]
    assert (during.metrics["success_rate"], during.requests) == (0, scores.outcomes["error"])
    assert scores.intervals["recovery_time"] == (pytest.approx(0, abs=2), scores.metrics["recovery_time"])


def test_one_phone_that_never_returns_is_not_hidden_by_the_rest(tmp_path):
    run = phones(tmp_path, 10, timeline=[ONE_PHONE], expect=["recovery_time <= 2s"])
    result = play_workloads(run, lambda site, _, at: "fallback" if site == "device-3" and at >= 20 else "ok")
    scores = result.conditions["stressed"]
    assert (scores.faults[0].requests, scores.at_least["recovery_time"], result.verdict) == (30, 25, "fail")
    assert "for device-3" in next(f.text for f in result.findings if f.kind == "stuck_on_fallback")


def test_bytes_calls_and_writes_in_a_phones_fault_are_that_phones(tmp_path):
    services = {"app": {"image": "app"}, "llm": {"image": "llm", "site": "cloud"}}
    load = EVEN | {"verify": {"url": "http://llm:8000/ids", "ids": "$[*]"}}
    run = phones(tmp_path, 3, load, timeline=[ONE_PHONE], services=services)
    extra = [traffic(t, 1000 * t, link=f"uplink-{n}") for n in (1, 2, 3) for t in (0, 60)]
    for n in (1, 2, 3):
        times = [ZERO + i / 2 + 0.1 for i in [*range(120), *(range(40, 70) if n == 3 else ())]]
        calls = {"type": "calls", "t": 70, "caller": f"app.device-{n}", "service": "llm"}
        extra.append(calls | {"times": times, "failures": []})
    kept = {f"load-device-{n}-{i}": (70, 1) for n in (1, 2, 3) for i in range(120) if i != 50}
    extra.append({"type": "writes", "t": 70, "url": "", "within": 5, "arrived": kept, "problem": None})
    metrics = play_workloads(run, lambda *_: "ok", extra).conditions["stressed"].faults[0].metrics
    assert [metrics[m] for m in ("bytes_per_request", "retry_amplification", "lost_writes")] == [1000, 2, 1]


def test_a_busy_load_does_not_recover_for_a_stuck_one(tmp_path):
    run = two_loads(tmp_path, "5/s", "recovery_time <= 5s")
    result = play_workloads(run, lambda _, load, at: "fallback" if load == "ask" and at >= 20 else "ok")
    assert (result.verdict, result.gates[0].at_least) == ("fail", 25)
    assert "stuck_on_fallback" in kinds(result.findings)


@pytest.mark.parametrize(("search", "value", "at_least"), [("ok", 5.2, None), ("timeout", None, 15)])
def test_time_to_fallback_is_the_slowest_disturbed_loads(tmp_path, search, value, at_least):
    def behave(_, load, at):
        return "ok" if not 20 <= at < 35 else search if load == "search" else ("error", "fallback")[at >= 25]

    gate = play_workloads(two_loads(tmp_path, "5/s", "time_to_fallback <= 3s"), behave).gates[0]
    assert (gate.verdict, gate.value, gate.at_least) == ("fail", value, at_least)


def test_a_sparse_load_neither_fails_nor_slows_a_prompt_system(tmp_path):
    run = two_loads(tmp_path, "2/min", "recovery_time <= 5s", "time_to_fallback <= 1s")
    result = play_workloads(run, lambda _, load, at: between(20, 38, "fallback")(at))
    assert [(gate.verdict, gate.value) for gate in result.gates] == [("pass", 3.2), ("pass", 0.2)]
    assert "to confirm the recovery of search" in result.notes[0].text


def test_quiet_phones_recover_together(tmp_path):
    run = phones(tmp_path, 30, {"rate": "2/min"}, timeline=[BLACKOUT], expect=["recovery_time <= 5s"])
    assert play_workloads(run, lambda _, load, at: between(20, 35, "error")(at)).verdict == "pass"


def test_too_few_requests_are_no_failure_to_recover(tmp_path):
    result = (
        Run(tmp_path, {"rate": "8/min"}, timeline=[BLACKOUT], expect=["recovery_time <= 10s"]).play().score()
    )
    assert (result.verdict, result.gates[0].at_least, result.findings) == ("inconclusive", None, [])


def test_a_time_that_rests_on_a_gap_between_requests_is_marked(tmp_path):
    gates = [f"recovery_time <= {bound}s" for bound in (2, 10, 16)]
    run = Run(tmp_path, {"rate": "6/min"}, timeline=[BLACKOUT], duration="120s", expect=gates)
    result = run.play(between(20, 41, "error")).score()
    assert result.conditions["stressed"].intervals["recovery_time"] == (5.2, 15.2)
    assert [gate.verdict for gate in result.gates] == ["fail", "inconclusive", "pass"]
    assert "may be as short as 5.2 s" in result.notes[0].text


@pytest.mark.parametrize(("kind", "verdict"), [("ok", "inconclusive"), ("wrong", "fail")])
def test_a_group_that_was_never_played_does_not_pass(tmp_path, kind, verdict):
    (tmp_path / "q.csv").write_text("input,expected,language\nq,Paris,hi\n" + "q,Paris,en\n" * 2000)
    load = {"dataset": "q.csv", "json": {"q": "{{ input }}"}}
    run = Run(tmp_path, load, duration="5s", expect=["success_rate >= 80% for each Language"])
    result = play_workloads(run, lambda *_: kind)
    assert (result.verdict, result.conditions["stressed"].unplayed) == (verdict, {"language": ["hi"]})
    assert result.gates[0].group == ("language=hi" if kind == "ok" else "language=en")


def test_nor_does_a_phone_that_sent_nothing(tmp_path):
    run = phones(tmp_path, 9, {"rate": "1/min"}, expect=["success_rate >= 80% for each site"])
    assert "no request was played for device-" in play_workloads(run, lambda *_: "ok").gates[0].reason
