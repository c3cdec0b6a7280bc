"""Scenarios of `services/breakable.py`, each with one flaw or none."""

from tests.support.runs import local, write_scenario

# The faults that each needs.
GATEWAY = {
    "opens-for-good-on-429": 1,
    "chokes-on-a-page": 1,
    "renews-once": 1,
    "guesses-when-alone": 2,
    "closes-once": 2,
    "boots-only-online": 2,
}
OUTBOX = {"adds-twice": 1, "compacts-in-place": 1, "backlog-in-memory": 2}
_READY = {"ready": {"port": 8000}}


def gateway(folder, flaw="none", **keys):
    (folder / "rows.jsonl").write_text('{"input": "The capital of France?", "expected": "Paris"}\n')
    services = {
        "app": local("breakable.py", "gateway", flaw),
        "llm": local("breakable.py", "provider", site="cloud", **_READY),
        "standby": local("breakable.py", "provider", **_READY),
    }
    load = {"url": "http://app:8000/", "json": {"question": "{{ input }}"}, "dataset": "rows.jsonl"}
    load |= {"rate": "8/s", "arrivals": "even", "deadline": "2s", "answer": "$.answer"}
    load |= {"fallback": {"json": "$.degraded"}}
    return write_scenario(folder, {"services": services, "load": load, "duration": "10s"} | keys)


def outbox(folder, flaw="none", **keys):
    services = {
        "app": local("breakable.py", "outbox", flaw),
        "store": local("breakable.py", "store", flaw, site="cloud", **_READY),
    }
    load = {"url": "http://app:8000/", "json": {"id": "{{ id }}"}, "rate": "8/s", "arrivals": "even"}
    load |= {"deadline": "2s", "verify": {"url": "http://store:8000/", "ids": "$.ids[*]", "within": "2s"}}
    return write_scenario(folder, {"services": services, "load": load, "duration": "10s"} | keys)


def with_flaw(folder, flaw):
    return (gateway if flaw in GATEWAY else outbox)(folder, flaw)
