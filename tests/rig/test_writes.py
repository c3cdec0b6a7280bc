from tests.support.runs import local, needs_root, play


@needs_root
def test_a_lost_first_job_and_a_late_duplicate_are_both_found(tmp_path):
    load = {
        "steps": [
            {"url": "http://app:8000/", "json": {"id": "job-{{ id }}"}, "save": {"job": "$.job"}},
            {"url": "http://app:8000/{{ job }}", "poll": {"until": "$.done"}},
        ],
        "rate": "4/s",
        "arrivals": "even",
        "verify": {"url": "http://app:8000/rows", "ids": "$[*]", "every": "0.2s", "within": "5s"},
    }
    run = play(tmp_path, {"services": {"app": local("careless_store.py")}, "load": load, "duration": "1s"})
    assert [run.stressed["metrics"][name] for name in ("lost_writes", "duplicate_writes")] == [1, 1], (
        run.output
    )
    assert "load-0" in run.findings("lost_writes")[0]["text"]
    assert "load-3" in run.findings("duplicate_writes")[0]["text"]
