"""A stand-in on loopback, with no rig."""

import json
import os
import socket
import subprocess
import sys
from contextlib import contextmanager

import openai

from testbed.spec.services import Service

CITY = {
    "type": "object",
    "properties": {"city": {"type": "string"}, "days": {"type": "integer", "minimum": 2}},
}
TOOLS = [
    {"name": "send_mail", "description": "Sends a message", "parameters": CITY},
    {"name": "get_weather", "description": "The forecast", "parameters": CITY},
]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as unused:
        return unused.getsockname()[1]


@contextmanager
def stand_in(folder, kind="llm", script=None, **keys):
    """Gives its URL."""
    port, simulation = free_port(), Service(builtin="llm", **keys).simulation()
    settings = {"name": "llm", "host": "127.0.0.1", "ports": [port], "simulation": simulation}
    (path := folder / "settings.json").write_text(json.dumps(settings | {"script": script or {}}))
    command = [sys.executable, "-m", f"testbed.builtin.{kind}", path]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, env=os.environ | {"PYTHONUNBUFFERED": "1"}
    ) as server:
        try:
            assert b"Running on" in server.stdout.readline()
            yield f"http://127.0.0.1:{port}"
        finally:
            server.kill()


def openai_client(url):
    direct = openai.DefaultHttpxClient(trust_env=False)
    return openai.OpenAI(base_url=f"{url}/v1", api_key="any", timeout=30, max_retries=0, http_client=direct)
