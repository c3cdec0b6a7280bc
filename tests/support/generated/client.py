"""How a generated service calls another: its timeouts, retries and pool."""

import asyncio
from contextlib import suppress

_POOL_SIZE, _REFILL_EVERY = 2, 0.3


class Unavailable(Exception):
    pass


class Client:
    """Calls one other service. `visit` numbers the request that a call is for, and is None for a probe."""

    def __init__(self, world, design, name, is_for_probes=False):
        self._world, self._design, self._name = world, design, name
        self._is_far = name in ("model", "store")
        self._address, self._idle = None, []
        if design.refills_pool and self._is_far and not is_for_probes:
            world.spawn(self._refill())

    async def _refill(self):
        while True:
            if len(self._idle) < _POOL_SIZE:
                with suppress(OSError):
                    async with asyncio.timeout(1):
                        self._idle.append(await self._connect())
            await asyncio.sleep(_REFILL_EVERY)

    async def _connect(self):
        if self._address is None or self._design.looks_up_each_time:
            self._address = await self._world.look_up(self._name)
        return await self._world.connect(self._address, self._design.speaks_http or not self._is_far)

    async def once(self, visit, method, path, body=None, timeout=None):
        self._world.log(did="call", service=self._name, visit=visit and visit["number"])
        headers = visit["trace"] if visit and self._design.passes_trace else {}
        is_pooled, connection = self._design.pooled and visit is not None, None
        try:
            async with asyncio.timeout(timeout):
                connection = self._idle.pop() if is_pooled and self._idle else await self._connect()
                if method is None:
                    return {}
                got = await connection.ask({"method": method, "path": path, "headers": headers, "body": body})
            if is_pooled and got["status"] == 200:
                self._idle.append(connection)
                connection = None
        except (OSError, EOFError) as error:
            raise Unavailable from error
        finally:
            if connection is not None:
                connection.close()
        if got["status"] != 200:
            raise Unavailable
        return got["body"]

    async def persistently(self, visit, path, body):
        for _ in range(self._design.tries - 1):
            with suppress(Unavailable):
                return await self.once(visit, "POST", path, body, self._design.timeout)
            await asyncio.sleep(self._design.backoff)
        return await self.once(visit, "POST", path, body, self._design.timeout)
