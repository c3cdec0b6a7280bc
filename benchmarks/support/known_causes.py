"""Systems that each fail their gate for one known cause."""

import json
import sys
from pathlib import Path
from typing import Any, NamedTuple

SUPPORT = Path(__file__).parent
QUICK, SUCCEEDS = "latency_p95 <= 1.5s", "success_rate >= 95%"
WEIGHTS, WEIGHTS_SIZE = "weights.bin", 200 * 2**20


class Known(NamedTuple):
    kind: str
    where: str  # The service or link that the reason must name.
    scenario: dict[str, Any]


def service(script: str, plan: dict[str, Any], site: str) -> dict[str, Any]:
    command = [sys.executable, str(SUPPORT / script), json.dumps(plan)]
    return {"command": command, "site": site, "ready": {"port": 8000}}


def threaded(*do: list[Any], site: str = "device", **plan: Any) -> dict[str, Any]:
    return service("threaded_service.py", {"do": do} | plan, site)


def pooled(*do: list[Any], site: str = "device", **plan: Any) -> dict[str, Any]:
    return service("async_service.py", {"do": do} | plan, site)


def known(kind: str, where: str, services: dict[str, Any], gate: str = QUICK, **keys: Any) -> Known:
    load = {"url": f"http://{next(iter(services))}:8000/ask", "rate": "3/s", "deadline": "4s"}
    scenario = {"services": services, "duration": "12s", "reference": False, "expect": [gate]}
    return Known(kind, where, scenario | keys | {"load": load | keys.get("load", {})})


def device(**hardware: Any) -> dict[str, Any]:
    return {"device": {"hardware": hardware}}


def fault(kind: str, **keys: Any) -> list[dict[str, Any]]:
    return [{"at": "3s", "for": "6s", "fault": kind} | keys]


def call(host: str, **keys: Any) -> list[Any]:
    return ["call", f"http://{host}:8000/work", keys]


LLM, INDEX = threaded(["sleep", 0.1], site="cloud"), threaded(["sleep", 0.02])
PRACTICE = {
    "sometimes_slow": known(
        "slow_service",
        "index",
        {
            "app": threaded(call("index"), call("llm")),
            "llm": LLM,
            "index": threaded(["sleep", 2, {"every": 5}]),
        },
        "latency_p95 <= 2s",
        profile="3G",
    ),
    "slow_beyond_a_link": known(
        "slow_service",
        "llm",
        {
            "app": threaded(call("llm")),
            "llm": threaded(["sleep", 2, {"after": 4}], site="cloud"),
        },
        profile="3G",
    ),
    "slow_beside_a_decoy": known(
        "cpu",
        "app",
        {
            "app": threaded(["call_and_leave", "http://stats:8000/"], ["compute", 1.8, {"every": 6}]),
            "stats": threaded(["sleep", 1.2]),
        },
        load={"rate": "1/s", "arrivals": "even"},
    ),
    "full_upward": known(
        "full_link", "uplink", {"app": threaded(call("llm", size=45_000)), "llm": LLM}, profile="3G"
    ),
    "full_of_a_backup": known(
        "full_link",
        "uplink",
        {
            "app": threaded(call("llm", size=8000)),
            "llm": LLM,
            "backup": threaded(always=[call("store", size=3_000_000)]),
            "store": threaded(site="cloud"),
        },
        links={"uplink": {"up": "400kbit", "down": "2Mbit", "rtt": "80ms", "queue": "1500ms"}},
        load={"rate": "1/s"},
    ),
    "full_for_a_far_user": known(
        "full_link",
        "uplink",
        {"app": threaded(site="cloud", reply=100_000)},
        profile="3G",
        load={"from": "device"},
    ),
    "slow_for_a_far_user": known(
        "slow_service",
        "app",
        {"app": threaded(["sleep", 1.7], site="cloud")},
        profile="3G",
        load={"from": "device"},
    ),
    "lossy": known(
        "packet_loss",
        "uplink",
        {"app": threaded(call("llm", size=3000)), "llm": LLM},
        "latency_p95 <= 800ms",
        links={"uplink": {"rtt": "60ms", "loss": "10%"}},
        sites={"device": {"dns_cache": "60s"}},
    ),
    "far": known(
        "slow_link", "uplink", {"app": threaded(call("llm")), "llm": LLM}, links={"uplink": {"rtt": "700ms"}}
    ),
    "one_core": known(
        "cpu",
        "index",
        {"app": threaded(call("index")), "index": threaded(["compute", 0.1])},
        sites=device(cores=1, slowdown=4),
    ),
    "noisy_neighbour": known(
        "cpu",
        "app",
        {"app": threaded(["compute", 0.12]), "batch": threaded(always=[["compute", 1]])},
        "latency_p95 <= 500ms",
        sites=device(cores=1, slowdown=3),
        load={"rate": "1/s"},
    ),
    "mapped_weights": known(
        "thrashing",
        "app",
        {"app": threaded(["scan", WEIGHTS])},
        "latency_p50 <= 50ms",
        sites=device(memory="100MB"),
        load={"rate": "1/s"},
    ),
    "storm_of_timeouts": known(
        "retries",
        "index",
        {
            "app": threaded(call("index", timeout=0.4, tries=6)),
            "index": threaded(["sleep", 0.2], workers=1),
        },
        SUCCEEDS,
        timeline=[{"at": "3s", "for": "1s", "fault": "pause", "service": "index"}],
    ),
    "patient_retries": known(
        "retries",
        "index",
        {"app": threaded(call("index", tries=4, pause=0.7)), "index": INDEX},
        timeline=fault("http", service="index", status=503, share="70%"),
    ),
    "one_thread": known("queue", "app", {"app": threaded(["sleep", 0.5], one_thread=True)}),
    "few_slots": known(
        "queue",
        "llm",
        {
            "app": threaded(call("index"), call("llm")),
            "index": INDEX,
            "llm": threaded(["sleep", 0.9], workers=2, site="cloud"),
        },
        profile="4G",
    ),
    "no_names": known(
        "lookup", "llm", {"app": threaded(call("llm")), "llm": LLM}, SUCCEEDS, timeline=fault("dns")
    ),
    "phones_home": known(
        "lookup",
        "stats.example.com",
        {"app": threaded(["look_up", "stats.example.com"])},
        "latency_p95 <= 500ms",
        links={"uplink": {"rtt": "900ms"}},
    ),
    "blackout": known(
        "outage",
        "uplink",
        {"app": threaded(call("llm"), workers=2), "llm": LLM},
        SUCCEEDS,
        profile="4G",
        timeline=fault("outage"),
    ),
    "stalled_reply": known(
        "slow_service",
        "llm",
        {"app": threaded(call("llm")), "llm": threaded(site="cloud", reply=3000)},
        SUCCEEDS,
        timeline=fault("http", service="llm", stall_after=100),
    ),
    "out_of_memory": known(
        "service_down",
        "index",
        {"app": threaded(call("index")), "index": threaded(["hoard", 8 * 2**20])},
        SUCCEEDS,
        sites=device(memory="128MB"),
    ),
    "a_bug": known(
        "service_error",
        "index",
        {"app": threaded(call("index"), call("llm")), "llm": LLM, "index": threaded(["fail", {"every": 4}])},
        SUCCEEDS,
    ),
}

MODEL, STORE = pooled(["wait", 0.25], site="cloud"), pooled(["wait", 0.03])
GATEWAY = pooled(["ask", "api"])
HELD_OUT = {
    "slow_dependency": known(
        "slow_service",
        "vectors",
        {
            "gateway": GATEWAY,
            "api": pooled(["ask_all", "vectors", "keywords"], ["wait", 0.05], ["ask", "model"]),
            "vectors": pooled(["wait", 1.6, 0.25]),
            "keywords": pooled(["wait", 0.2]),
            "model": MODEL,
        },
        profile="4G",
        load={"rate": "5/s"},
    ),
    "slow_in_itself": known(
        "slow_service",
        "api",
        {
            "gateway": GATEWAY,
            "api": pooled(["ask", "store"], ["wait", 1.5, 0.3], ["ask", "model"]),
            "store": STORE,
            "model": MODEL,
        },
        profile="4G",
    ),
    "full_link": known(
        "full_link",
        "uplink",
        {
            "api": pooled(["ask", "store"], ["ask", "model"]),
            "store": STORE,
            "model": pooled(["wait", 0.25], site="cloud", reply=24_000),
        },
        profile="slow 3G",
    ),
    "starved_core": known(
        "cpu",
        "embedder",
        {
            "api": pooled(["ask", "embedder"], ["ask", "model"]),
            "embedder": pooled(["work", 0.06]),
            "model": MODEL,
        },
        "latency_p95 <= 1s",
        sites=device(cores=1, slowdown=2),
        timeline=fault("pressure", slowdown=4),
    ),
    "thrashing": known(
        "thrashing",
        "ranker",
        {
            "api": pooled(["ask", "ranker"], ["ask", "store"]),
            "ranker": pooled(["read", WEIGHTS]),
            "store": STORE,
        },
        "latency_p50 <= 70ms",
        sites=device(memory="160MB"),
        load={"rate": "1/s"},
    ),
    "retry_storm": known(
        "retries",
        "store",
        {
            "gateway": pooled(["ask", "api", 100, 60, 2]),
            "api": pooled(["ask", "store", 100, 60, 10]),
            "store": pooled(["wait", 0.12], ["refuse", 0.85]),
        },
    ),
    "queue": known(
        "queue",
        "speech",
        {
            "gateway": GATEWAY,
            "api": pooled(["ask", "speech"], ["ask", "store"]),
            "speech": pooled(["wait", 0.75], slots=3),
            "store": STORE,
        },
        load={"rate": "6/s"},
    ),
    "slow_lookup": known(
        "lookup",
        "model",
        {"api": pooled(["ask", "store"], ["ask", "model"], pooled=False), "store": STORE, "model": MODEL},
        "latency_p95 <= 2s",
        load={"deadline": "8s"},
        timeline=[{"at": "4s", "for": "3s", "fault": "dns"}],
    ),
    "outage": known(
        "outage",
        "uplink",
        {"gateway": GATEWAY, "api": pooled(["ask", "model", 100, 2]), "model": MODEL},
        SUCCEEDS,
        profile="3G",
        timeline=fault("outage"),
    ),
    "dead_dependency": known(
        "service_down",
        "store",
        {
            "gateway": GATEWAY,
            "api": pooled(["ask", "model"], ["ask", "store"]),
            "model": MODEL,
            "store": STORE,
        },
        SUCCEEDS,
        timeline=fault("kill", service="store"),
    ),
}
