"""Finds `ollama serve` and `llama-server` among a service's processes, however they were started."""

import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from urllib.parse import urlsplit

import psutil

from testbed.wire.language import Program, ServerFacts

_OLLAMA_PORTS = {"": 11434, "http": 80, "https": 443}
_LLAMA_SERVER_PORT = 8080
_DRAFTING = ("-md", "--model-draft", "--spec-", "-hfd", "--hf-repo-draft")


@dataclass(frozen=True)
class Found:
    facts: ServerFacts
    why_untimed: str | None = None


def program_of(command: list[str]) -> Program | None:
    name = os.path.basename(command[0]) if command else ""
    if name == "ollama" and command[1:2] in (["serve"], ["start"]):
        return "ollama"
    return "llama-server" if name == "llama-server" else None


def _number(text: str | None) -> int | None:
    text = (text or "").strip("\"' ")
    return int(text) or None if text.isdecimal() else None


def _setting(command: list[str], flags: tuple[str, ...], default: str | None) -> int | None:
    given = [value for flag, value in pairwise(command) if flag in flags]
    return _number(given[-1] if given else default)


def server_of(pid: int, command: list[str], environment: dict[str, str]) -> Found | None:
    """Its port is known before it listens, so that no caller gets in ahead of the proxy."""
    if (program := program_of(command)) == "ollama":
        host = environment.get("OLLAMA_HOST", "").strip("\"' ")
        address = urlsplit(host if "://" in host else f"//{host}")
        port = _OLLAMA_PORTS.get(address.scheme, _OLLAMA_PORTS[""])
        with suppress(ValueError):
            port = address.port or port
        slots = _number(environment.get("OLLAMA_NUM_PARALLEL")) or 1
        return Found(ServerFacts(program=program, pid=pid, port=port, slots=slots, threads=None))
    if program is None:
        return None
    port = _setting(command, ("--port",), environment.get("LLAMA_ARG_PORT")) or _LLAMA_SERVER_PORT
    threads = _setting(command, ("-t", "--threads"), environment.get("LLAMA_ARG_THREADS"))
    drafts = any(word.startswith(_DRAFTING) for word in command) or "LLAMA_ARG_MODEL_DRAFT" in environment
    facts = ServerFacts(program=program, pid=pid, port=port % 2**16, slots=1, threads=threads)
    return Found(facts, "it drafts tokens ahead" if drafts else None)


def find_servers(pids: Iterable[int]) -> list[Found]:
    found = []
    for pid in pids:
        with suppress(psutil.Error, ValueError):
            process = psutil.Process(pid)
            if program_of(command := process.cmdline()):
                parent = process.parent()
                # A server's own child is a runner, which only that server calls.
                if not (parent and program_of(parent.cmdline())):
                    found.append(server_of(pid, command, process.environ()))
    return list(filter(None, found))
