"""A real system's calls, from its packets to its metrics."""

from tests.support.runs import local, needs_root, play

SECRET = "plainwordsecret"


@needs_root
def test_a_poller_on_the_very_path_of_the_work_is_told_from_it_and_no_secret_is_saved(tmp_path):
    scenario = {
        "services": {
            "app": local("polling.py", environment={"API_KEY": SECRET}),
            "llm": local("answers.py", site="cloud", ready={"port": 8000}),
        },
        "load": {"url": "http://app:8000/", "rate": "2/s", "arrivals": "even", "deadline": "3s"},
        "duration": "5s",
        "timeline": [{"at": "2.4s", "fault": "http", "service": "llm", "port": 8000, "status": 503}],
    }
    run = play(tmp_path, scenario)
    assert run.stressed["metrics"]["retry_amplification"] == 3, run.output
    events = run.events("calls")
    assert {route for event in events for route in event["routes"]} == {"GET /${API_KEY}/ask"}
    passed_on = {call[4] for event in events for call in event["calls"]}
    assert passed_on == {None, *(request["trace"] for request in run.events("request"))}
