"""Starts a stand-in's server."""

import json
import socket
import sys
from pathlib import Path

from aiohttp import web
from aiohttp.typedefs import Handler

from testbed.wire.stand_ins import Settings

_LARGEST_REQUEST = 32 * 2**20
_BACKLOG = 4096


def read_settings() -> Settings:
    settings: Settings = json.loads(Path(sys.argv[1]).read_bytes())
    return settings


def application(handler: Handler) -> web.Application:
    app = web.Application(client_max_size=_LARGEST_REQUEST)
    app.router.add_route("*", "/{path:.*}", handler)
    return app


def serve(handler: Handler, settings: Settings) -> None:
    """A caller that hangs up cancels its handler, as it would a real model's work."""
    app = application(handler)
    # The first port is the one that says that it is ready, so it comes last.
    bound = [socket.create_server((settings["host"], p), backlog=_BACKLOG) for p in settings["ports"][::-1]]
    web.run_app(app, sock=bound, backlog=_BACKLOG, handler_cancellation=True, shutdown_timeout=0)
