"""What the generated services do, written once for real sockets and for the fake clock.

A service is given a world, with `log`, `spawn`, `look_up`, `connect` and `disk`. Messages are dicts.
It logs what it does for each request, and that log is the truth.
"""

import asyncio
from contextlib import suppress
from itertools import count
from random import Random

from .client import Client, Unavailable

APOLOGY = "Sorry, please try again later."


def right_answer(row):
    return f"shelf {100 + row}"


def reply(status=200, headers=None, **body):
    return {"status": status, "headers": headers or {}, "body": body}


class Service:
    def __init__(self, world, design):
        self.world, self.design = world, design

    async def start(self):
        pass

    async def handle(self, request):
        if request["path"] == "/health" or request["body"] == {"probe": True}:
            return reply(up=True)
        return await self.serve(request)


class Index(Service):
    async def serve(self, request):
        return reply(passages=[1, 2])


class Model(Service):
    async def serve(self, request):
        await asyncio.sleep(self.design.work)
        return reply(answer=right_answer(request["body"]["row"]))


class Gateway(Service):
    async def start(self):
        self._model = Client(self.world, self.design, "model")

    async def serve(self, request):
        body = request["body"]
        with suppress(Unavailable):
            return reply(**await self._model.persistently(body["visit"], "/v1/work", {"row": body["row"]}))
        return reply(502)


class Standby(Service):
    async def serve(self, request):
        await asyncio.sleep(0.02)
        return reply(answer=_second_best(self.design, request["body"]["row"]))


def _second_best(design, row):
    return right_answer(row + 50 * (design.fallback_errs and row % 3 == 0))


class Store(Service):
    async def start(self):
        self._rows, self._seen = self.world.disk.read(), count()
        self.world.log(did="open", rows=list(self._rows))

    async def serve(self, request):
        design = self.design
        if request["method"] == "GET":
            return reply(ids=["import-1", "import-1", "import-2"] * design.store_has_old_rows + self._rows)
        key, number = request["body"]["id"], next(self._seen)
        is_dropped = {None: False, "first": number == 0, "some": number % 9 == 4}[design.store_drops]
        if not is_dropped and not (design.store_is_idempotent and key in self._rows):
            self._rows.append(key)
            self.world.log(did="store", id=key)
            if design.store_is_durable:
                self.world.disk.append(key)
        await asyncio.sleep(design.work)
        return reply(saved=key)


class App(Service):
    """What both kinds of entry service share: the log of each visit, and a poller."""

    far = ""

    async def start(self):
        self.world.log(did="start")
        self.client = Client(self.world, self.design, "gateway" if self.design.has_gateway else self.far)
        self.seems_up = True
        if self.design.probe:
            self.world.spawn(self._poll())

    async def _poll(self):
        design, random = self.design, Random(self.design.seed)
        client = Client(self.world, design, self.far, is_for_probes=True)
        probe = {
            "health": ("GET", "/health"),
            "same_path": ("POST", "/v1/work", {"probe": True}),
            "connect": (None, None),
        }[design.probe]
        while True:
            try:
                await client.once(None, *probe, timeout=0.6)
                self.seems_up = True
            except Unavailable:
                self.seems_up = False
            is_hurried = design.probes_faster_when_down and not self.seems_up
            pause = design.probe_every * (1 + design.probe_jitter * (2 * random.random() - 1))
            await asyncio.sleep(pause / (3 if is_hurried else 1))

    def begin(self, request):
        key, trace = request["body"]["id"], request["headers"].get("traceparent")
        number = f"{key}/{self.now():.6f}"
        self.world.log(did="take", id=key.removeprefix(self.design.prefix), visit=number)
        return {"number": number, "trace": {"traceparent": trace} if trace else {}}

    def now(self):
        return asyncio.get_running_loop().time()


class Answerer(App):
    far = "model"

    async def start(self):
        await super().start()
        self._index, self._standby = (Client(self.world, self.design, name) for name in ("index", "standby"))
        self._failures, self._open_until = 0, 0.0
        self._cached_until, self._slots = {}, count()
        self._has_failed, self._came_back = False, None
        if self.design.probes_standby:
            self.world.spawn(self._poll_standby())

    async def _poll_standby(self):
        while True:
            with suppress(Unavailable):
                await self._standby.once(None, "GET", "/health", timeout=0.6)
            await asyncio.sleep(self.design.probe_every)

    async def serve(self, request):
        visit, row = self.begin(request), request["body"]["row"]
        by, status, answer = await self._answer(visit, request["body"]["id"], row)
        is_marked = by in ("fallback", "standing") and self.design.marker != "service"
        self.world.log(
            did="reply",
            visit=visit["number"],
            by=by,
            status=status,
            right=answer == right_answer(row),
            marked=is_marked,
        )
        if status != 200:
            return reply(status, error="no answer")
        if is_marked and self.design.marker == "header":
            return reply(headers={"X-Degraded": "1"}, answer=answer)
        return reply(answer=answer, degraded=is_marked)

    async def _answer(self, visit, key, row):
        design = self.design
        if Random(f"{design.seed}/{key}").random() < design.flaky:
            return "chance", 500, None
        for _ in range(design.index_calls):
            with suppress(Unavailable):
                await self._index.once(visit, "POST", "/search", {"row": row}, 2)
        if design.standing_row and row == 1:
            return "standing", 200, right_answer(row)
        if (design.cache == "popular" and row % 3 == 2) or self._cached_until.get(row, 0) > self.now():
            return "cache", 200, right_answer(row)
        if design.aftermath == "apologises" and self._has_failed:
            self.world.log(did="stay_broken")
            return "apology", 200, APOLOGY
        try:
            answer = await self._ask_model(visit, row)
        except Unavailable:
            return await self._fall_back(visit, row)
        if design.cache == "expiring":
            self._cached_until[row] = self.now() + 2
        return "model", 200, answer

    async def _ask_model(self, visit, row):
        design = self.design
        self._refuse_if_unwell()
        try:
            if design.has_gateway:
                got = await self.client.once(visit, "POST", "/v1/work", {"row": row, "visit": visit})
            else:
                got = await self.client.persistently(visit, "/v1/work", {"row": row})
        except Unavailable:
            self._has_failed, self._failures = True, self._failures + 1
            if design.trips_after and self._failures >= design.trips_after:
                self._open_until = self.now() + (design.cools_for or float("inf"))
            raise
        self._failures = 0
        if self._has_failed and self._came_back is None:
            self._came_back = self.now()
        if design.aftermath == "reloads" and self._came_back is not None:
            await asyncio.sleep(max(0, self._came_back + design.aftermath_lasts - self.now()))
        return got["answer"]

    def _refuse_if_unwell(self):
        design, now = self.design, self.now()
        is_poisoned = design.aftermath == "poisoned" and self._has_failed and next(self._slots) % 4 == 0
        if is_poisoned or self._open_until == float("inf"):
            self.world.log(did="stay_broken")
            raise Unavailable
        is_relapse = (
            design.aftermath == "relapses"
            and self._came_back is not None
            and 0 < now - self._came_back - design.aftermath_lasts < 1.5
        )
        if is_relapse or now < self._open_until or (design.trusts_probe and not self.seems_up):
            raise Unavailable

    async def _fall_back(self, visit, row):
        match self.design.fallback:
            case "local":
                return "fallback", 200, _second_best(self.design, row)
            case "standby":
                with suppress(Unavailable):
                    got = await self._standby.once(visit, "POST", "/v1/work", {"row": row}, 2)
                    return "fallback", 200, got["answer"]
            case "apology":
                return "apology", 200, APOLOGY
            case "decline":
                return "refusal", 503, None
        return "error", 502, None


class Writer(App):
    far = "store"

    async def start(self):
        await super().start()
        self._done, self._last_write = set(), 0.0

    async def serve(self, request):
        if request["method"] == "GET":
            key = request["path"].rpartition("/")[2]
            return reply(state="done" if key in self._done else "waiting")
        visit, key = self.begin(request), request["body"]["id"]
        self._last_write, status = self.now(), 202
        if self.design.queues:
            self.world.spawn(self._forward(visit, key))
        else:
            status = 201 if await self._send(visit, key) else 502
        self.world.log(
            did="reply", visit=visit["number"], by="store", status=status, right=True, marked=False
        )
        return reply(status, job=key)

    async def _send(self, visit, key):
        with suppress(Unavailable):
            await self.client.persistently(visit, "/v1/work", {"id": key})
            self._done.add(key)
            return True
        return False

    async def _forward(self, visit, key):
        design = self.design
        if await self._send(visit, key):
            return
        # A run that stops watching too early would otherwise hide what the system was about to do.
        owed = (not design.gives_up) + (design.resends_after is not None)
        self.world.log(did="owe", id=key, writes=owed)
        while not design.gives_up and not await self._send(visit, key):
            await asyncio.sleep(0.4)
        if design.resends_after is not None:
            self.world.log(did="owe", id=key, writes=1)
            while (wait := self._last_write + design.resends_after - self.now()) > 0.001:
                await asyncio.sleep(wait)
            await self._send(visit, key)
        self.world.log(did="owe", id=key, writes=0)


def service_named(name, world, design):
    kinds = {"gateway": Gateway, "index": Index, "model": Model, "standby": Standby, "store": Store}
    return kinds.get(name, Writer if design.writes else Answerer)(world, design)
