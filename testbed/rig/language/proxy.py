"""The process that stands before language model servers, and holds their replies to the board's time."""

import asyncio
import socket
from collections import defaultdict

from testbed.rig.language.connection import Connection
from testbed.rig.language.server import Server, Site, Tell
from testbed.rig.proxies.sockets import BACKLOG
from testbed.wire.channel import STDIN, Channel
from testbed.wire.language import TimingOrder


async def _serve(server: Server, listener: socket.socket) -> None:
    """Until it is cancelled, which closes the port and every connection."""
    async with asyncio.TaskGroup() as connections:

        def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            connections.create_task(Connection(server, reader, writer).run())

        listening = await asyncio.start_server(accept, sock=listener, backlog=BACKLOG)
        try:
            await asyncio.Future()
        finally:
            listening.close()


class Servers:
    def __init__(self, tell: Tell) -> None:
        self._tell = tell
        self._sites: dict[str, Site] = defaultdict(Site)
        self._servers: dict[str, Server] = {}
        self._serving: dict[str, asyncio.Task[None]] = {}

    def obey(self, order: TimingOrder) -> None:
        name = order["server"]
        if order["do"] == "open":
            server = self._servers[name] = Server(order, self._sites[order["site"]], self._tell)
            self._serving[name] = asyncio.create_task(_serve(server, server.upstream.listener(order["port"])))
        elif order["do"] == "speed":
            self._servers[name].set_speed(order["speed"])
        elif order["do"] == "lose":
            self._servers[name].lose_work()
        else:
            self._serving.pop(name).cancel()
            self._servers.pop(name).close()


async def run(channel: Channel[None, TimingOrder, None]) -> None:
    asyncio.get_running_loop().add_reader(STDIN, channel.answer, Servers(channel.tell).obey)
    await asyncio.Future()


if __name__ == "__main__":
    asyncio.run(run(Channel()))
