"""A service on asyncio, with pooled connections. Its argument says, in JSON, what it does."""

import asyncio
import hashlib
import json
import random
import sys
import time
from contextlib import nullcontext

import aiohttp
from aiohttp import web

PLAN = json.loads(sys.argv[1])
DICE = random.Random(1)
SLOTS = asyncio.Semaphore(PLAN["slots"]) if "slots" in PLAN else nullcontext()


async def wait(_, seconds, share=1):
    """About so long, in that share of requests."""
    if DICE.random() < share:
        await asyncio.sleep(seconds * DICE.lognormvariate(0, 0.2))


async def work(_, seconds):
    def digest():
        until = time.thread_time() + seconds
        while time.thread_time() < until:
            hashlib.sha256(bytes(100_000)).digest()

    await asyncio.to_thread(digest)


async def read(_, path):
    def through():
        with open(path, "rb", buffering=0) as file:
            while file.read(2**16):
                pass

    await asyncio.to_thread(through)


async def ask(session, host, size=100, timeout=60, tries=1):
    for left in reversed(range(tries)):
        try:
            limit = aiohttp.ClientTimeout(timeout)
            async with session.post(f"http://{host}:8000/v1/run", data=bytes(size), timeout=limit) as reply:
                reply.raise_for_status()
                return await reply.read()
        except (aiohttp.ClientError, TimeoutError):
            if not left:
                raise web.HTTPBadGateway from None
    return None


async def ask_all(session, *hosts):
    await asyncio.gather(*(ask(session, host) for host in hosts))


async def refuse(_, share):
    if DICE.random() < share:
        raise web.HTTPInternalServerError


async def handle(request):
    await request.read()
    async with SLOTS:
        for name, *arguments in PLAN.get("do", []):
            await globals()[name](request.app["session"], *arguments)
    return web.Response(body=b"x" * PLAN.get("reply", 20))


async def application():
    is_pooled = PLAN.get("pooled", True)
    app = web.Application(client_max_size=2**24)
    app["session"] = aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(force_close=not is_pooled, use_dns_cache=is_pooled)
    )
    app.router.add_route("*", "/{path:.*}", handle)
    return app


web.run_app(application(), port=8000, print=None)
