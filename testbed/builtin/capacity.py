"""How much the stand-in model takes on: its slots and queue, and its rate limit."""

import asyncio
import math
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext

from testbed.builtin.refusals import NO_LIMIT, Allowance, Refusal


class Overloaded(Exception):
    pass


class Slots:
    """First come, first served. A caller that hangs up gives up its place."""

    def __init__(self, slots: int | None, queue: int) -> None:
        self._free = nullcontext() if slots is None else asyncio.Semaphore(slots)
        self._room = math.inf if slots is None else slots + queue

    @asynccontextmanager
    async def taken(self) -> AsyncIterator[None]:
        if self._room < 1:
            raise Overloaded
        self._room -= 1
        try:
            async with self._free:
                yield
        finally:
            self._room += 1


class RateLimit:
    """A token bucket that holds a second's worth, since providers hold a minute's limit to shorter spans."""

    def __init__(self, rate: float | None) -> None:
        self._rate = rate
        self._size = self._left = max(1.0, rate or 0)
        self._counted = -math.inf

    def take(self, now: float) -> None:
        if self._rate is None:
            return
        self._left, self._counted = min(self._size, self._left + (now - self._counted) * self._rate), now
        if self._left < 1:
            message = f"Rate limit reached: {self._rate * 60:g} requests a minute"
            raise Refusal(message, 429, retry_after=(1 - self._left) / self._rate)
        self._left -= 1

    @property
    def allowance(self) -> Allowance:
        if self._rate is None:
            return Allowance(NO_LIMIT, NO_LIMIT - 1, 0)
        return Allowance(math.ceil(self._rate * 60), int(self._left), (self._size - self._left) / self._rate)
