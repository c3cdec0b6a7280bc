"""One generator process on loopback: its rate beside stock Locust's, its punctuality, and its stream timing.

Both clients post the same small JSON over kept connections, to a server that does next to nothing.
"""

import asyncio
import io
import json
import resource
import socket
import statistics
import subprocess
import sys
import time
from contextlib import closing
from typing import Any

SECONDS, ROUNDS = 3, 5
STOCK_USERS = (10, 50)
HANGING = 5000
FIRST_CONTENT = 0.3
QUESTION = {"question": "What is the dose?"}
REPLY = b'HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: 17\r\n\r\n{"answer":"5 ml"}'


class Server(asyncio.Protocol):
    held: list[Any] = []

    def connection_made(self, transport: Any) -> None:
        self.send = transport.write

    def data_received(self, data: bytes) -> None:
        if data.startswith(b"POST /ask"):
            self.send(REPLY)
        elif data.startswith(b"POST /hang"):  # Nobody is answered until all are waiting.
            self.held.append(self)
            for waiting in self.held if len(self.held) == HANGING else ():
                waiting.send(REPLY)
        elif data.startswith(b"POST /v1"):
            self.send(b'HTTP/1.1 200 OK\r\n\r\ndata: {"choices":[{"delta":{"role":"assistant"}}]}\n\n')
            content = b'data: {"choices":[{"delta":{"content":"5 ml"}}]}\n\n'
            asyncio.get_running_loop().call_later(FIRST_CONTENT, self.send, content)
            asyncio.get_running_loop().call_later(2 * FIRST_CONTENT, self.send, b"data: [DONE]\n\n")


async def serve(descriptor: int) -> None:
    listener = socket.socket(fileno=descriptor)
    server = await asyncio.get_running_loop().create_server(Server, sock=listener, backlog=4096)
    await server.serve_forever()


def stock_locust(port: int, users: int) -> None:
    import locust  # isort: skip
    import gevent
    from locust.env import Environment

    class User(locust.FastHttpUser):
        host = f"http://127.0.0.1:{port}"

        @locust.task
        def ask(self) -> None:
            self.client.post("/ask", json=QUESTION)

    environment = Environment(user_classes=[User])
    environment.create_local_runner().start(users, spawn_rate=users)
    gevent.sleep(0.5)
    total = environment.stats.total
    before, began = total.num_requests - total.num_failures, time.monotonic()
    gevent.sleep(SECONDS)
    print((total.num_requests - total.num_failures - before) / (time.monotonic() - began))


def play(port: int, path: str, rate: float, seconds: float, **keys: Any) -> list[Any]:
    from testbed.plan import Condition
    from testbed.rig.control import Control
    from testbed.rig.load.generators import HEAD_START, Generators
    from testbed.rig.load.workers import Origin, Workers
    from testbed.spec.load import Load
    from testbed.workload.prepare import prepare_workloads

    usual = {"url": f"http://app:{port}{path}", "json": QUESTION, "connection": "reuse", "arrivals": "even"}
    load = Load.model_validate(usual | {"rate": rate} | keys)
    nothing: Any = {"sites": {}, "links": {}, "services": {}, "faults": [], "gates": []}
    condition = Condition(name="stressed", loads=[load], warmup=0, duration=seconds, **nothing)
    here = Origin(None, {"app": "127.0.0.1"}, None)
    record = io.BytesIO()
    control = Control(record)
    span: Any = {"name": "stressed", "warmup": 0, "duration": seconds}
    with (
        closing(Workers()) as workers,
        Generators(
            workers, control, prepare_workloads(condition, 0), {"device": here}, most=1, **span
        ) as load,
    ):
        load.prepare()
        load.begin(control.now() + HEAD_START, {})
        control.sleep(seconds)
        load.drain()
    return [json.loads(line) for line in record.getvalue().splitlines()]


def answered(events: list[Any]) -> int:
    return len({event["id"] for event in events if event.get("status") == 200})


def rate_reached(events: list[Any]) -> float:
    return answered(events) / float(max(event["at"] + event["latency"] for event in events))


def highest_rates(port: int) -> tuple[float, float]:
    """Stock Locust's, and ours."""
    from testbed.spec.arrivals import HIGHEST_RATE

    commands = ([sys.executable, __file__, "stock", str(port), str(users)] for users in STOCK_USERS)
    stock = max(float(subprocess.check_output(command, timeout=60)) for command in commands)
    offered = (min(HIGHEST_RATE, round(stock * share)) for share in (1.2, 1.7))
    return stock, max(rate_reached(play(port, "/ask", rate, SECONDS)) for rate in offered)


def measure(port: int) -> list[tuple[str, str, str, bool]]:
    # In turns, as a shared host's speed moves by more than the two differ.
    stock, ours = map(statistics.median, zip(*(highest_rates(port) for _ in range(ROUNDS)), strict=True))
    lags = sorted(event["lag"] for event in play(port, "/ask", round(ours / 2), SECONDS))
    lag = lags[len(lags) * 99 // 100]
    kept = answered(play(port, "/hang", 1000, HANGING / 1000))
    chat = {"protocol": "openai-chat", "json": {"messages": []}, "connection": "new"}
    error = max(abs(event["ttft"] - FIRST_CONTENT) for event in play(port, "/v1", 25, SECONDS, **chat))
    return [
        ("stock FastHttpUser, requests/s", f"{stock:.0f}", "", True),
        ("this generator, requests/s", f"{ours:.0f}", "", True),
        ("ratio", f"{ours / stock:.2f}", ">= 1.3", ours >= 1.3 * stock),
        ("p99 lag at half its rate", f"{lag * 1000:.1f} ms", "<= 5 ms", lag <= 0.005),
        ("answered, of those hanging at once", str(kept), str(HANGING), kept == HANGING),
        ("worst error in time to first content", f"{error * 1000:.1f} ms", "<= 20 ms", error <= 0.02),
    ]


def main() -> int:
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most_files, 65536), most_files))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        command = [sys.executable, __file__, "serve", str(listener.fileno())]
        with subprocess.Popen(command, pass_fds=[listener.fileno()]) as server:
            try:
                rows = measure(listener.getsockname()[1])
            finally:
                server.kill()
    for title, value, target, is_met in rows:
        print(f"{title:38}{value:>10}  {target:10}{'' if is_met else 'MISSED'}")
    return 0 if all(row[3] for row in rows) else 1


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["serve", descriptor]:
            asyncio.run(serve(int(descriptor)))
        case ["stock", port, users]:
            stock_locust(int(port), int(users))
        case _:
            sys.exit(main())
