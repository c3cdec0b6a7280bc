"""The scenarios of the three systems."""

import json
import sys
from pathlib import Path
from typing import Any

import yaml

from .facts import FACTS

SERVICES = {
    "gateway": {
        "gateway": ("gateway.py", "device"),
        "primary": ("provider.py", "cloud"),
        "standby": ("provider.py", "device"),
    },
    "rag": {
        "app": ("rag_app.py", "device"),
        "cache": ("rag_cache.py", "device"),
        "index": ("rag_index.py", "device"),
        "model": ("rag_model.py", "cloud"),
    },
    "queue": {"outbox": ("queue_outbox.py", "device"), "store": ("queue_store.py", "cloud")},
}
PACE = {"rate": "8/s", "arrivals": "even", "deadline": "3s", "answer": "$.answer"}
QUESTIONS = {
    **PACE,
    "json": {"question": "{{ input }}"},
    "dataset": "questions.jsonl",
    "score": "contains",
    "fallback": {"json": "$.degraded"},
}
TRAFFIC = {
    "gateway": {"load": {"url": "http://gateway:8000/ask", **QUESTIONS}},
    "rag": {
        "setup": [{"url": "http://app:8000/ask", "json": {"question": next(iter(FACTS))}}],
        "load": {"url": "http://app:8000/ask", **QUESTIONS},
    },
    "queue": {
        "load": {
            "url": "http://outbox:8000/records",
            **PACE,
            "json": {"id": "{{ id }}"},
            "verify": {"url": "http://store:8000/list", "ids": "$.ids[*]", "within": "3s"},
        }
    },
}

# What `explore` holds each to by default, spelt out for `run`.
ALWAYS = ["crashes == 0", "recovery_time <= 8s"]
GATES = {
    "gateway": [*ALWAYS, "silent_failure_rate == 0%"],
    "rag": [*ALWAYS, "silent_failure_rate == 0%"],
    "queue": [*ALWAYS, "lost_writes == 0", "duplicate_writes == 0"],
}


def write_system(folder: Path, system: str, flaw: str = "none", **keys: Any) -> Path:
    """Writes the scenario and its data into a folder. `keys` replace the scenario's own."""
    (folder / "data").mkdir(parents=True, exist_ok=True)
    rows = (json.dumps({"input": question, "expected": answer}) for question, answer in FACTS.items())
    (folder / "questions.jsonl").write_text("\n".join(rows) + "\n")
    services = {
        name: {
            "command": [sys.executable, "-S", "-B", str(Path(__file__).resolve().with_name(script))],
            "site": site,
            "environment": {"FLAW": flaw, "DATA": "data"},
            "expose": [8000],
            "ready": {"port": 8000},
        }
        for name, (script, site) in SERVICES[system].items()
    }
    scenario = {
        "name": system,
        "links": {"uplink": {"rtt": "30ms"}},
        "services": services,
        **TRAFFIC[system],
        "duration": "10s",
        "reference": False,
        **keys,
    }
    path = folder / "scenario.yaml"
    path.write_text(yaml.safe_dump(scenario, sort_keys=False))
    return path
