from tests.support.runs import local, needs_root, play


@needs_root
def test_a_burst_in_the_timeline_is_sent_and_keeps_a_careless_queue_down(tmp_path):
    scenario = {
        "services": {"app": local("one_at_a_time.py")},
        "load": {"url": "http://app:8000/", "rate": "3/s", "arrivals": "even", "deadline": "1s"},
        "duration": "6s",
        "timeline": [{"name": "rush", "at": "2s", "for": "1s", "fault": "burst", "rate": "30/s"}],
    }
    run = play(tmp_path, scenario)
    assert run.stressed["during"]["rush"]["requests"] == 30
    assert run.stressed["after"]["rush"]["outcomes"]["timeout"] == 9
    assert run.findings("no_recovery"), run.output
