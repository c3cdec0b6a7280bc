"""Asks a judge's OpenAI-style endpoint for verdicts. No reason quotes a reply, which may repeat the key."""

import asyncio
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from threading import Event
from typing import Any

import aiohttp
from yarl import URL

from testbed.grading.tasks.judge import messages_for, verdict_in
from testbed.history.verdicts import Case, Verdict
from testbed.spec.judging import JudgeEndpoint
from testbed.trust import client_context

PAUSES = (1, 4)  # Seconds before each further attempt.
_LONGEST_PAUSE = 60
_MOST_FAILURES_IN_A_ROW = 10
_PATH = "/chat/completions"


def ask_judge(
    endpoint: JudgeEndpoint, cases: Collection[Case], is_interrupted: Callable[[], bool] = lambda: False
) -> dict[Case, Verdict]:
    """Leaves out those that it did not reach, once it is interrupted or the judge keeps failing."""
    client, left = _Client(endpoint), Event()
    with ThreadPoolExecutor(1) as thread:  # The caller's may have an event loop already.
        try:
            thread.submit(asyncio.run, client.ask(cases, lambda: left.is_set() or is_interrupted())).result()
        finally:
            left.set()
    return {case: client.verdicts[case] for case in cases if case in client.verdicts}


class _Client:
    def __init__(self, endpoint: JudgeEndpoint) -> None:
        self._endpoint = endpoint
        base = URL(endpoint.url)
        path = base.path.rstrip("/").removesuffix(_PATH) or "/v1"
        self._url = base.with_path(path + _PATH).with_query(base.query)
        self._options: dict[str, Any] = {"model": endpoint.model, "temperature": 0}
        self._failures_in_a_row = 0
        self.verdicts: dict[Case, Verdict] = {}

    async def ask(self, cases: Collection[Case], should_stop: Callable[[], bool]) -> None:
        timeout, waiting = aiohttp.ClientTimeout(total=self._endpoint.timeout), iter(cases)
        headers, connector = self._endpoint.headers, aiohttp.TCPConnector(ssl=client_context())
        async with aiohttp.ClientSession(connector=connector, headers=headers, timeout=timeout) as session:
            work = asyncio.gather(*(self._work(session, waiting) for _ in range(self._endpoint.concurrency)))
            while not (work.done() or should_stop()):
                await asyncio.wait([work], timeout=0.1)
            if work.cancel():
                await asyncio.gather(work, return_exceptions=True)
            else:
                work.result()

    async def _work(self, session: aiohttp.ClientSession, cases: Iterator[Case]) -> None:
        while self._failures_in_a_row < _MOST_FAILURES_IN_A_ROW and (case := next(cases, None)):
            for pause in (*PAUSES, None):
                verdict, asked_pause = await self._attempt(session, case)
                if asked_pause is None or pause is None:
                    break
                await asyncio.sleep(min(max(pause, asked_pause), _LONGEST_PAUSE))
            self.verdicts[case] = verdict
            self._failures_in_a_row = 0 if isinstance(verdict, bool) else self._failures_in_a_row + 1

    async def _attempt(self, session: aiohttp.ClientSession, case: Case) -> tuple[Verdict, int | None]:
        """Also gives the seconds to wait before trying again, or None if that is no use."""
        body = self._options | {"messages": messages_for(case)}
        try:
            async with session.post(self._url, json=body, allow_redirects=False) as reply:
                if reply.status == 200:
                    content = (await reply.json(content_type=None))["choices"][0]["message"]["content"]
                    return verdict_in(str(content)), None
                reason = f"it replied with status {reply.status}"
                if reply.status == 400 and "temperature" in body and b"temperature" in await reply.read():
                    self._options.pop("temperature", None)  # Some reasoning models take none.
                    return reason, 0
                pause = reply.headers.get("Retry-After", "")
                may_pass = reply.status in (408, 429) or reply.status >= 500
                return reason, (int(pause) if pause.isdecimal() else 0) if may_pass else None
        except TimeoutError:
            return f"it did not reply within {self._endpoint.timeout:g} s", 0
        except aiohttp.ClientSSLError:
            return "its certificate is not trusted, or it does not speak TLS", None
        except aiohttp.ClientError:
            return "the connection to it failed", 0
        except (ValueError, LookupError, TypeError):
            return "its reply was not a chat completion", None
