"""Runs one generated service on real sockets: `python -m system.process NAME`, beside `design.json`."""

import asyncio
import json
import os
import socket
import sys
import threading
import time
from concurrent.futures import Future
from contextlib import suppress
from types import SimpleNamespace

from .services import service_named

PORT = 8000


def _framed(first_line, message):
    body = b"" if message["body"] is None else json.dumps(message["body"]).encode()
    headers = message["headers"] | {"Content-Type": "application/json", "Content-Length": len(body)}
    lines = [first_line, *(f"{name}: {value}" for name, value in headers.items()), "", ""]
    return "\r\n".join(lines).encode() + body


def _as_line(message):
    """A protocol that is not HTTP, as a database's would be."""
    return json.dumps(message).encode() + b"\n"


async def _read(reader):
    """A request or a reply, and whether it came as HTTP."""
    first = await reader.readuntil(b"\n")
    if first.startswith(b"{"):
        return json.loads(first), False
    lines = (await reader.readuntil(b"\r\n\r\n")).decode().strip().split("\r\n")
    headers = {name.lower(): value.strip() for name, _, value in (line.partition(":") for line in lines)}
    body = await reader.readexactly(int(headers.get("content-length", 0)))
    one, two = first.decode().split()[:2]
    start = {"status": int(two)} if one.startswith("HTTP/") else {"method": one, "path": two}
    return start | {"headers": headers, "body": json.loads(body) if body else None}, True


class Connection:
    def __init__(self, reader, writer, host, is_http):
        self._reader, self._writer, self._host, self._is_http = reader, writer, host, is_http
        self.close = writer.close

    async def ask(self, request):
        request["headers"] = request["headers"] | {"Host": self._host}
        line = f"{request['method']} {request['path']} HTTP/1.1"
        self._writer.write(_framed(line, request) if self._is_http else _as_line(request))
        return (await _read(self._reader))[0]


class Disk:
    def read(self):
        with suppress(FileNotFoundError), open("rows.txt") as file:
            return file.read().split()
        return []

    def append(self, row):
        with open("rows.txt", "a") as file:
            file.write(f"{row}\n")


class World:
    disk = Disk()

    def __init__(self):
        self._tasks = set()

    def log(self, **record):
        os.write(1, _as_line(record | {"t": time.monotonic()}))

    def spawn(self, work):
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._tasks.discard)

    async def look_up(self, name):
        """In a thread of its own: in asyncio's small pool, lookups that hang would hold up the next."""
        found = Future()
        found.set_running_or_notify_cancel()

        def ask():
            try:
                found.set_result((name, socket.gethostbyname(name)))
            except OSError as error:
                found.set_exception(error)

        threading.Thread(target=ask, daemon=True).start()
        return await asyncio.wrap_future(found)

    async def connect(self, address, is_http):
        return Connection(*await asyncio.open_connection(address[1], PORT), address[0], is_http)


async def main(name):
    with open("design.json") as file:
        service = service_named(name, World(), SimpleNamespace(**json.load(file)))

    async def converse(reader, writer):
        with suppress(OSError, EOFError):
            while True:
                request, is_http = await _read(reader)
                reply = await service.handle(request)
                writer.write(_framed(f"HTTP/1.1 {reply['status']} -", reply) if is_http else _as_line(reply))
                if request["headers"].get("connection") == "close":
                    break
        writer.close()

    await service.start()
    server = await asyncio.start_server(converse, "0.0.0.0", PORT, backlog=512)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1]))
