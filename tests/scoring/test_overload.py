"""Bursts, on simulated servers whose handling of a queue is known, and the window `after` a fault."""

import json

import pytest

from testbed import api
from testbed.errors import InputError
from testbed.history.calls import Call
from testbed.workload.prepare import prepare_workloads
from tests.support.histories import BLACKOUT, ZERO, Run, between, kinds, request, usage

RUSH = {"at": "4s", "for": "2s", "rate": "12/s"}
EVEN = {"arrivals": "even", "deadline": "2s"}
WORK, DEADLINE = 0.35, 2


def one_worker(times, drops=False, refuses=False, hangs_at=None):
    """Each request's kind and latency. It may drop those whose users left, or refuse what would wait."""
    free = 0
    for at in times:
        begins = max(at, free)
        if refuses and begins - at > 1:
            yield "declined", 0.01
            continue
        if not (drops and begins > at + DEADLINE):
            free = begins + WORK
        is_late = begins + WORK - at > DEADLINE or (hangs_at is not None and at >= hangs_at)
        yield ("timeout", DEADLINE) if is_late else ("ok", free - at)


def served(path, server=one_worker, load=None, extra=(), **keys):
    run = Run(path, EVEN | (load or {}), **{"duration": "24s"} | keys)
    for name, condition in run.plan.conditions.items():
        times = prepare_workloads(condition, 0)[0].scored.times
        events = [{"type": "timeline", "t": ZERO, "scheduled": {"load": len(times)}}]
        for index, (at, (kind, latency)) in enumerate(zip(times, server(times), strict=True)):
            events.append(request(kind, index, at, latency=latency))
        for fault in condition.faults:
            if not fault.spec.request_rate:
                edges = (("start", fault.start), ("end", fault.end))
                events += [{"type": "fault", "id": fault.id, "t": ZERO + t, "event": e} for e, t in edges]
        run.save([*events, *extra, {"type": "end", "t": 99, "status": "complete"}], name)
    return run.score()


def found(result, condition="stressed"):
    return {finding.kind: finding.text for finding in result.findings if finding.condition == condition}


@pytest.mark.parametrize("reference", [False, True])
@pytest.mark.parametrize("keys", [{"load": {"bursts": RUSH}}, {"timeline": [RUSH | {"fault": "burst"}]}])
def test_a_queue_that_drops_nothing_never_recovers_from_a_burst(tmp_path, keys, reference):
    gates = ["recovery_time <= 5s after burst", "success_rate >= 50% after burst"]
    result = served(tmp_path, expect=gates, reference=reference, duration="20s", **keys)
    stressed = result.conditions["stressed"]
    assert (stressed.during["burst"].requests, stressed.after["burst"].requests) == (24, 28)
    assert [gate.verdict for gate in result.gates] == ["fail", "fail"] and not result.doubts
    assert {condition.requests for condition in result.conditions.values()} == {60}
    assert "ever later, at 2.9/s" in found(result)["abandoned_work"]
    assert "unless it has hung" in found(result)["abandoned_work"]
    assert "no_timeout" not in found(result)


def test_its_recovery_is_timed_once_it_has_drained(tmp_path):
    result = served(tmp_path, load={"bursts": RUSH}, duration="40s")
    assert result.conditions["stressed"].metrics["recovery_time"] == pytest.approx(17.5, abs=0.6)
    assert "recovery" in found(result) and "hung" not in found(result)["abandoned_work"]


@pytest.mark.parametrize("how", [{"drops": True}, {"refuses": True}])
def test_a_server_that_sheds_load_recovers_and_is_not_blamed(tmp_path, how):
    result = served(tmp_path, lambda times: one_worker(times, **how), {"bursts": RUSH})
    assert result.conditions["stressed"].metrics["recovery_time"] < 4
    assert not {"abandoned_work", "no_recovery"} & set(found(result))


@pytest.mark.parametrize(("cores", "is_blamed"), [(0, False), (1, True)])
def test_a_hang_is_no_abandoned_work_but_a_core_that_stays_busy_is(tmp_path, cores, is_blamed):
    samples = [usage(at) | {"cpu": 0.3 * min(at, 4) + cores * max(0, at - 4)} for at in range(26)]
    result = served(tmp_path, lambda times: one_worker(times, hangs_at=4), {"bursts": RUSH}, samples)
    assert "no_recovery" in found(result)
    assert ("abandoned_work" in found(result)) == is_blamed


@pytest.mark.parametrize(("took", "ending", "count"), [(8, 200, 1), (5, "abandoned", 0), (5.1, 200, 0)])
def test_calls_that_outlast_their_users_are_a_finding(tmp_path, took, ending, count):
    run = Run(tmp_path, services={"app": {"image": "app"}, "llm": {"image": "llm"}}, timeline=[BLACKOUT])
    calls = [
        Call(ZERO + at + 0.003, ZERO + at + (took if late else 0.19), ending if late else 200, 0, None)
        for at, late in ((index / 2, 40 <= index < 70) for index in range(120))
    ]
    edge = {"type": "calls", "t": 70, "port": 80, "caller": "app", "service": "llm", "routes": ["POST /"]}
    result = run.play(between(20, 35, "timeout"), [edge | {"calls": calls}]).score()
    assert kinds(result.findings).count("abandoned_work") == count


def test_bursts_that_do_no_harm_leave_another_faults_figures_alone(tmp_path):
    def server(times):
        return (("fallback" if 10 <= at < 17 else "ok", 0.2) for at in times)

    bursts = {"at": "0s", "for": "2s", "every": "3s", "rate": "4/s"}
    keys = {"timeline": [BLACKOUT | {"at": "10s", "for": "4s"}]}
    stressed = served(tmp_path, server, {"bursts": bursts}, **keys).conditions["stressed"]
    assert stressed.metrics["recovery_time"] == pytest.approx(3.2)
    assert stressed.metrics["time_to_fallback"] == pytest.approx(0.2)
    assert stressed.during["burst"].requests == 64


def test_a_burst_that_does_harm_is_not_put_down_to_an_earlier_fault(tmp_path):
    timeline = [BLACKOUT | {"at": "2s", "for": "1s"}, RUSH | {"fault": "burst", "at": "8s", "name": "rush"}]
    result = served(tmp_path, timeline=timeline)
    assert result.conditions["stressed"].during["blackout"].metrics["recovery_time"] == pytest.approx(WORK)
    assert found(result)["no_recovery"].startswith("after rush")


def test_a_run_that_was_saved_with_no_fault_for_its_bursts_gains_them(tmp_path):
    expected = served(tmp_path, load={"bursts": RUSH})
    manifest = json.loads((tmp_path / "manifest.json").read_text())
    manifest["plan"]["conditions"]["stressed"]["faults"] = []
    (tmp_path / "manifest.json").write_text(json.dumps(manifest))
    assert api.score(tmp_path) == expected


def test_a_loads_bursts_take_no_name_and_move_no_outage(tmp_path):
    keys = {"profile": "3G intermittent", "timeline": [BLACKOUT | {"name": "burst"}]}
    lull = {"at": "9s", "for": "1s", "rate": "1/s"}
    plain, bursty = (
        Run(tmp_path, load, **keys).plan.conditions["stressed"].faults
        for load in ({}, {"bursts": [RUSH, lull]})
    )
    assert [(fault.name, fault.start) for fault in bursty if fault not in plain] == [("burst-2", 4)]
    assert len(bursty) == len(plain) + 1


@pytest.mark.parametrize(
    ("load", "keys", "message"),
    [
        ([{"name": "a"}, {"name": "b"}], {}, "say which `load`: a, b"),
        ({}, {"load": "laod"}, "did you mean 'load'"),
        ({}, {"rate": "1/s"}, "cannot be lower"),
        ({"arrivals": {"trace": "scenario.yaml"}}, {}, "the trace of load decides"),
    ],
)
def test_a_burst_that_cannot_be_played_is_refused(tmp_path, load, keys, message):
    with pytest.raises(InputError, match=message):
        Run(tmp_path, load, timeline=[RUSH | {"fault": "burst"} | keys])


def test_after_is_the_calm_between_the_last_overlapping_fault_and_the_next(tmp_path):
    timeline = [
        BLACKOUT,
        BLACKOUT | {"name": "more", "at": "35s", "for": "5s"},
        BLACKOUT | {"name": "last", "at": "50s"},
    ]
    gates = ["success_rate == 100% after blackout", "success_rate > 0% after last"]
    run = Run(tmp_path, timeline=timeline, expect=gates)
    result = run.play(lambda at: "timeout" if 20 <= at < 40 or at >= 49.9 else "ok").score()
    assert result.conditions["stressed"].after["blackout"].requests == 20
    assert [(gate.after, gate.verdict) for gate in result.gates] == [
        ("blackout", "pass"),
        ("last", "inconclusive"),
    ]


def test_after_leaves_out_what_met_a_fault_that_was_lifted_late_or_met_the_next(tmp_path):
    run = Run(tmp_path, timeline=[BLACKOUT, BLACKOUT | {"name": "next", "at": "50.1s"}])
    events = run.history(lambda at: "timeout" if 20 <= at <= 35 or at >= 50 else "ok")
    next(e for e in events if e["type"] == "fault" and e["event"] == "end")["t"] += 0.01
    assert run.save(events).score().conditions["stressed"].after["blackout"].outcomes["ok"] == 29
    assert run.score().conditions["stressed"].after["blackout"].requests == 29


def test_a_gate_takes_one_window(tmp_path):
    with pytest.raises(InputError, match="takes one of"):
        Run(tmp_path, timeline=[BLACKOUT], expect=["error_rate < 1% for each site after blackout"])
    named = Run(tmp_path, timeline=[BLACKOUT | {"name": "a after b"}], expect=["wer < 1% during a after b"])
    assert named.plan.conditions["stressed"].gates[0].during == "a after b"
