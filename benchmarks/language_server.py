"""A real `ollama serve` as a Pi 4, timed by its caller, beside the rates that are published for the board.

The models have the published ones' shapes, and weights of zero. Each call has a prompt of 128 tokens and
asks for 32. Arguments, if any, are the models to try, such as Qwen3-0.6B:Q8_0. It needs root, and `ollama`.
"""

import json
import os
import random
import shutil
import socket
import statistics
import string
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from support.language_fit import published
from support.model_shapes import runnable

from testbed import api

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from tests.support.gguf_files import write_gguf

MODELS = ["Qwen2.5-0.5B:Q4_0", "Qwen2.5-0.5B:Q8_0", "Llama-3.2-1B:Q4_0", "Llama-3.2-1B:Q4_K_M"]
PROMPT, NEW, CALLS, TARGET = 128, 32, 3, 0.25


def create(folder: Path, model: str, form: str) -> dict[str, str]:
    """Puts it in a store of its own as `model`, and returns the variables that name that store."""
    write_gguf(folder / "model.gguf", runnable(model, form))
    (folder / "Modelfile").write_text("FROM ./model.gguf\n")
    with socket.create_server(("127.0.0.1", 0)) as unused:
        host = f"127.0.0.1:{unused.getsockname()[1]}"
    store = {"HOME": str(folder), "OLLAMA_MODELS": str(folder / "store"), "OLLAMA_NO_CLOUD": "1"}
    quiet = {"env": os.environ | store | {"OLLAMA_HOST": host}, "cwd": folder, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(["ollama", "serve"], stdout=subprocess.DEVNULL, **quiet) as server:
        try:
            for _ in range(60):
                if subprocess.run(["ollama", "list"], stdout=subprocess.DEVNULL, **quiet).returncode == 0:
                    break
                time.sleep(0.5)
            subprocess.run(["ollama", "create", "model"], check=True, timeout=600, **quiet)
        finally:
            server.terminate()
    return store


def play(folder: Path, store: dict[str, str], seconds: float) -> tuple[float, float, list[str]]:
    """The seconds for a token of the prompt and for a new one, and why the run may be out."""
    draw = random.Random(0)
    prompts = ("".join(draw.choices(string.ascii_letters, k=PROMPT)) for _ in range(CALLS))
    (folder / "prompts.jsonl").write_text("".join(json.dumps({"input": text}) + "\n" for text in prompts))
    url, gap = "http://ollama:11434/api/generate", round(1.3 * seconds)
    body = {"model": "model", "prompt": "{{ input }}", "options": {"num_predict": NEW}}
    scenario = {
        "profile": "pi 4, 4 GB",
        "application": "chat",
        "reference": False,
        "services": {
            "ollama": {"command": "ollama serve", "environment": store | {"OLLAMA_HOST": "0.0.0.0"}}
        },
        "setup": [{"url": url, "json": {"model": "model"}}],
        "load": {"url": url, "json": body, "dataset": "prompts.jsonl", "deadline": "120s"}
        | {"rate": f"{60 / gap}/min", "arrivals": "even"},
        "duration": f"{gap * (CALLS - 1) + 1}s",
    }
    (folder / "scenario.yaml").write_text(json.dumps(scenario))
    result = api.run(folder / "scenario.yaml", out=folder / "run")
    events = map(json.loads, (folder / "run/stressed/history.jsonl").read_text().splitlines())
    calls = [event for event in events if event["type"] == "request"]
    return (
        statistics.median(call["ttft"] / PROMPT for call in calls),
        statistics.median(call["streamed_for"] / (call["tokens"] - 1) for call in calls),
        [each.text for each in (*result.doubts, *(n for n in result.notes if n.kind == "slower_host"))],
    )


def main(models: list[str]) -> bool:
    if not shutil.which("ollama"):
        print("Skipped: `ollama` is not on the PATH.")
        return True
    print("tokens a second          read  published  error   wrote  published  error")
    met = True
    for name in models:
        model, form = name.split(":")
        real = [t.seconds for t in published("pi-4") if (t.model, t.format) == (model, form)][:2]
        with tempfile.TemporaryDirectory() as folder:
            store = create(Path(folder), model, form)
            *seen, doubts = play(Path(folder), store, PROMPT * real[0] + NEW * real[1])
        pairs = list(zip(seen, real, strict=True))
        print(f"{name:21}" + "".join(f"{1 / a:8.2f}{1 / b:11.2f}{a / b - 1:+7.0%}" for a, b in pairs))
        print(*(f"  In doubt: {doubt}\n" for doubt in doubts), sep="", end="", flush=True)
        met &= all(abs(a / b - 1) <= TARGET for a, b in pairs)
    print(f"Target: each time within {TARGET:.0%}. The published prompts have 512 tokens.")
    return met


if __name__ == "__main__":
    sys.exit(0 if main(sys.argv[1:] or MODELS) else "Missed.")
