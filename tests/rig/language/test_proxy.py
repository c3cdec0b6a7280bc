"""The proxy before a fake server on loopback, on a clock that jumps whenever nothing else is left to do.

A prompt's token takes the board 0.1 s, and a new token 1 s.
"""

import asyncio
import json
import os
import selectors
import socket
from contextlib import AsyncExitStack
from dataclasses import asdict, replace

import aiohttp
import pytest
from aiohttp.test_utils import TestServer as Listening

from testbed.rig.language.boards import FITTED
from testbed.rig.language.costs import Rates
from testbed.rig.language.proxy import Servers
from tests.support.gguf_files import plain_model, write_gguf
from tests.support.services.model_server import ModelServer

RATES = Rates({"F16": 0.01}, attention=1, bandwidth=0.002, overlap=50, scaling=1, crowding=0)
LOADING = 9
TWENTY = "abcdefghijklmnopqrst"
CHAT = {"messages": [{"role": "user", "content": TWENTY}]}


class Jumping(selectors.DefaultSelector):
    now = 0.0

    def select(self, timeout=None):
        ready = super().select(30 if timeout is None else min(timeout, 0.01))
        assert ready or timeout is not None, "everything waits for something else"
        self.now += 0 if ready else timeout + 1e-9
        return ready


class JumpingLoop(asyncio.SelectorEventLoop):
    def __init__(self):
        super().__init__(Jumping())

    def time(self):
        return self._selector.now

    def run_in_executor(self, executor, work, *arguments):
        async def at_once():
            return work(*arguments)

        return self.create_task(at_once())


class Bench(AsyncExitStack):
    async def open(self, model, program):
        self.server, self.reports = ModelServer(model), []
        self.server.loaded = [{"name": "m:latest"}]
        listening = await self.enter_async_context(Listening(self.server.app))
        with socket.create_server(("127.0.0.1", 0)) as unused:
            self.port = unused.getsockname()[1]
        self.servers = Servers(self.reports.append)
        facts = {"program": program, "pid": os.getpid(), "port": listening.port, "slots": 1, "threads": None}
        order = {"do": "open", "server": "s", "site": "device", "facts": facts, "disk_rate": None}
        order |= {"board": asdict(replace(FITTED["pi-4"], rates=RATES)), "namespace": None, "host_cores": 2}
        self.servers.obey(order | {"address": "127.0.0.1", "port": self.port})
        self.session = await self.enter_async_context(aiohttp.ClientSession())

    def after(self, seconds, **order):
        asyncio.get_running_loop().call_later(seconds, self.servers.obey, {"server": "s"} | order)

    async def call(self, path="/api/generate", **body):
        """When each piece of the reply came. The pieces are left in `self.pieces`."""
        clock, url = asyncio.get_running_loop().time, f"http://127.0.0.1:{self.port}{path}"
        began, times, self.pieces = clock(), [], []
        async with self.session.post(url, json={"model": "m"} | body) as reply:
            self.status = reply.status
            async for line in reply.content:
                if b"{" in line:
                    times.append(round(clock() - began, 1))
                    self.pieces.append(json.loads(line.removeprefix(b"data: ")))
        await asyncio.sleep(0.001)  # For the proxy to finish with it.
        return times

    def told(self, kind, key):
        return [report[key] for report in self.reports if report["report"] == kind]


@pytest.fixture
def play(tmp_path):
    def run(story, program="ollama"):
        async def main():
            async with Bench() as bench:
                await bench.open(write_gguf(tmp_path / "model", plain_model(10**6)), program)
                await story(bench)

        with asyncio.Runner(loop_factory=JumpingLoop) as runner:
            runner.run(main())

    return run


@pytest.mark.parametrize(
    ("program", "path", "body", "times"),
    [
        ("ollama", "/api/generate", {"prompt": TWENTY}, [2, 3, 4, 4]),
        ("ollama", "/api/generate", {"prompt": TWENTY, "stream": False}, [4]),
        ("ollama", "/v1/chat/completions", CHAT, [4]),
        ("ollama", "/v1/chat/completions", CHAT | {"stream": True}, [2, 3, 4, 4]),
        (
            "ollama",
            "/v1/chat/completions",
            CHAT | {"stream": True, "stream_options": {"include_usage": True}},
            [2, 3, 4, 4, 4],
        ),
        ("ollama", "/api/embed", {"input": TWENTY}, [2]),
        ("llama-server", "/completion", {"prompt": TWENTY, "stream": True}, [2, 3, 4, 4]),
        ("llama-server", "/v1/chat/completions", CHAT, [4]),
    ],
)
def test_each_piece_comes_when_the_board_would_have_made_it(play, program, path, body, times):
    async def story(bench):
        assert await bench.call(path, **body) == times
        assert bench.told("busy", "cores") == [0, 4, 0, None]

    play(story, program)


def test_loading_counts_once_and_the_stated_durations_agree(play):
    async def story(bench):
        bench.server.loaded = []
        assert await bench.call(prompt=TWENTY, stream=False) == [LOADING + 4]
        took = [bench.pieces[0][f"{name}_duration"] for name in ("total", "load", "prompt_eval", "eval")]
        assert took == pytest.approx([13e9, 9e9, 2e9, 2e9], rel=0.01)
        assert await bench.call(prompt=TWENTY.upper(), stream=False) == [4]
        assert await bench.call(prompt=TWENTY, stream=False, options={"num_ctx": 99}) == [LOADING + 4]

    play(story)


def test_llama_servers_timings_agree(play):
    async def story(bench):
        await bench.call("/completion", prompt=TWENTY, max_tokens=5)
        wanted = {"prompt_ms": 2000, "predicted_ms": 4000, "predicted_per_second": 1.25, "predicted_n": 5}
        assert {name: bench.pieces[0]["timings"][name] for name in wanted} == pytest.approx(wanted, rel=0.01)

    play(story, "llama-server")


def test_ollama_counts_cached_tokens_but_they_cost_nothing(play):
    async def story(bench):
        await bench.call(prompt=TWENTY * 3)
        assert (await bench.call(prompt=TWENTY * 3 + TWENTY.upper()))[0] == 2
        assert [(call["prompt"], call["cached"]) for call in bench.told("generated", "generation")] == [
            (60, 0),
            (80, 60),
        ]

    play(story)


def test_a_stream_that_states_no_counts_is_asked_for_them(play):
    async def story(bench):
        bench.server.template = 30
        assert await bench.call("/v1/chat/completions", **CHAT, stream=True) == [5, 6, 7, 7]
        assert not any("usage" in piece for piece in bench.pieces)

    play(story)


def test_a_second_caller_waits_until_the_first_leaves(play):
    async def story(bench):
        first = asyncio.create_task(bench.call(prompt=TWENTY, max_tokens=100))
        await asyncio.sleep(1)
        asyncio.get_running_loop().call_later(5.5, first.cancel)
        assert await bench.call(prompt=TWENTY.upper(), stream=False) == [5.5 + 4]

    play(story)


@pytest.mark.parametrize(("streams", "times", "late"), [(True, [5, 6, 7, 7], 3), (False, [5], 1)])
def test_a_host_that_is_behind_the_board_is_recorded_as_late(play, streams, times, late):
    async def story(bench):
        bench.server.delay = 5
        assert await bench.call(prompt=TWENTY, stream=streams) == times
        (call,) = bench.told("generated", "generation")
        assert (call["late"], call["reading"], call["writing"]) == pytest.approx((late, 2, 2), abs=0.01)

    play(story)


def test_a_caller_that_the_host_made_give_up_is_recorded_as_late(play):
    async def story(bench):
        bench.server.delay = 50
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(bench.call(prompt=TWENTY), 10)
        await asyncio.sleep(1)
        assert bench.told("generated", "generation")[0]["late"] == pytest.approx(8, abs=0.01)

    play(story)


def test_a_pause_holds_back_what_the_host_had_already_written(play):
    async def story(bench):
        bench.after(2.5, do="speed", speed=0)
        bench.after(12.5, do="speed", speed=1)
        assert await bench.call(prompt=TWENTY) == [2, 13, 14, 14]
        assert bench.told("generated", "generation")[0]["late"] == pytest.approx(0, abs=0.01)

    play(story)


def test_a_kill_cuts_the_reply_and_refuses_the_next_caller(play):
    async def story(bench):
        bench.after(2.5, do="close")
        with pytest.raises(aiohttp.ClientPayloadError):
            await bench.call(prompt=TWENTY)
        assert len(bench.pieces) == 1
        with pytest.raises(aiohttp.ClientConnectorError):
            await bench.call(prompt=TWENTY)

    play(story)


@pytest.mark.parametrize(("body", "status"), [({"model": "absent"}, 404), ({"format": 1}, 400)])
def test_a_refusal_is_passed_on_at_once_and_takes_nothing_of_the_board(play, body, status):
    async def story(bench):
        assert (await bench.call(prompt=TWENTY, **body), bench.status) == ([0], status)
        assert await bench.call(prompt=TWENTY, stream=False) == [4]

    play(story)


@pytest.mark.parametrize("cause", ["pictures", "cannot be read"])
def test_what_cannot_be_timed_is_passed_on_and_said(play, cause):
    async def story(bench):
        bench.server.model += "-gone" * (cause != "pictures")
        assert await bench.call(prompt=TWENTY, images=["AAAA"] * (cause == "pictures")) == [0, 0, 0, 0]
        assert cause in bench.told("untimed", "why")[0]
        assert bench.told("busy", "cores")[-1:] in ([], [None])

    play(story)


def test_a_call_that_is_answered_though_its_model_is_unknown_is_said(play):
    async def story(bench):
        await bench.call(prompt=TWENTY, model="absent")
        assert bench.told("untimed", "why") == []
        await bench.call(prompt=TWENTY, model="secret")
        assert bench.told("untimed", "why") == ["it would not say which model it runs"]

    play(story)


def test_a_runner_that_dies_takes_the_reply_but_not_the_server(play):
    async def story(bench):
        bench.after(2.5, do="lose")
        with pytest.raises(aiohttp.ClientPayloadError):
            await bench.call(prompt=TWENTY, max_tokens=100)
        assert await bench.call(prompt=TWENTY.upper(), stream=False) == [4]

    play(story)


def test_tokens_that_come_as_one_piece_are_not_taken_for_a_late_first(play):
    async def story(bench):
        bench.server.delay = 5
        assert await bench.call(prompt=TWENTY, tools=[], max_tokens=10) == [11, 11]
        assert bench.told("generated", "generation")[0]["late"] == pytest.approx(0, abs=0.01)

    play(story)


@pytest.mark.parametrize(("asked", "on_the_host", "first"), [(4, 2, 2), (1, 1, 8)])
def test_threads_count_on_the_board_and_never_outnumber_the_hosts_cores(play, asked, on_the_host, first):
    async def story(bench):
        assert (await bench.call(prompt=TWENTY, options={"num_thread": asked}))[0] == first
        assert bench.server.asked["options"] == {"num_thread": on_the_host}

    play(story)


def test_each_text_to_embed_takes_a_pass_of_its_own(play):
    async def story(bench):
        assert await bench.call("/api/embed", input=["a", "b", "c"]) == [3]

    play(story)


def test_other_requests_pass_on_one_connection(play):
    async def story(bench):
        reader, writer = await asyncio.open_connection("127.0.0.1", bench.port)
        writer.write(b"GET /api/ps HTTP/1.1\r\nHost: x\r\n\r\nGET /api/ps HTTP/1.0\r\n\r\n")
        assert (await reader.read()).count(b'{"models": [{"name": "m:latest"}]}') == 2
        writer.close()

    play(story)
