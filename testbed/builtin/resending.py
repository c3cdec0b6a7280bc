"""Sends on a real endpoint's reply, in the same way while it is recorded and when it is replayed."""

from collections.abc import AsyncIterator, Iterable

from aiohttp import web

# These are of one connection, or of a coding that was taken off.
OF_ONE_HOP = (
    "connection",
    "keep-alive",
    "upgrade",
    "transfer-encoding",
    "content-encoding",
    "content-length",
)
_STREAMS = ("text/event-stream", "ndjson")


class Cut(Exception):
    """The endpoint broke off."""


async def resend(
    request: web.Request,
    status: int,
    headers: Iterable[tuple[str, str]],
    size: int | None,
    pieces: AsyncIterator[bytes],
) -> web.StreamResponse:
    """`headers` are the endpoint's. `pieces` are decoded, and come to `size` if that is known."""
    headers = list(headers)
    told = {name.lower(): value for name, value in headers}
    reply = web.StreamResponse(status=status, headers=[h for h in headers if h[0].lower() not in OF_ONE_HOP])
    if "content-encoding" not in told:
        reply.content_length = size if "content-length" in told else None
    # It must cost the link what it did, but compressing a stream would hold its pieces back.
    elif not any(kind in told.get("content-type", "") for kind in _STREAMS):
        reply.enable_compression()
    await reply.prepare(request)
    try:
        async for piece in pieces:
            if request.method != "HEAD":
                await reply.write(piece)
    except Cut:
        hang_up(request)
    return reply


def hang_up(request: web.Request) -> None:
    if request.transport is not None:
        request.transport.close()
