"""One call to a model: the host answers as fast as it can, and each piece waits for the board to make it."""

import asyncio
from collections.abc import Callable

import h11

from testbed.history.generations import Generation
from testbed.rig.language.catalogue import Admission
from testbed.rig.language.replies import Durations, Piece, restated, split_stream, without_usage
from testbed.rig.language.requests import Request
from testbed.rig.language.schedule import Job
from testbed.rig.language.upstream import framed
from testbed.rig.proxies.messages import Incoming, NotHttp


class BrokenOff(Exception):
    """The server's reply ended before it was whole, and so must the caller's."""


class TimedCall:
    def __init__(
        self, request: Request, admission: Admission, arrived: float, advance: Callable[[], None]
    ) -> None:
        """`advance` brings the board up to now, and must follow any change to its work."""
        self._admission, self._loaded, self._arrived = admission, admission.loaded, arrived
        self._request, self._advance = request, advance
        self._progress = asyncio.Event()
        self.job = Job(admission.prompt, self._progress.set)
        self._head = h11.Response(status_code=200, headers=[])
        # Each piece, with the number of the token that it waits for. None ends them.
        self._pieces: asyncio.Queue[tuple[Piece, int] | None] = asyncio.Queue()
        self._seen = self._released = 0
        self._written: int | None = None
        self._texts: list[str] = []
        self._is_stream = self._is_whole = False
        self._late_start = self._late_after = 0.0

    async def take(self, replies: Incoming) -> None:
        """Reads the host's reply, however far ahead of the board that is."""
        unread = content_type = b""
        try:
            while not isinstance(event := (await replies.next()).event, h11.EndOfMessage):
                if isinstance(event, h11.Response):
                    self._head, content_type = event, dict(event.headers).get(b"content-type", b"")
                elif isinstance(event, h11.Data):
                    whole, unread = split_stream(unread + event.data, content_type)
                    self._is_stream |= bool(whole)
                    for raw in whole:
                        self._hold(Piece.read(raw))
                elif isinstance(event, h11.ConnectionClosed):
                    raise NotHttp
            self._is_whole = True
            if unread or not self._is_stream:
                self._hold(Piece.read(unread))
        except (NotHttp, OSError):
            pass
        self._finish()

    @property
    def _is_refusal(self) -> bool:
        return self._head.status_code >= 400

    def _hold(self, piece: Piece) -> None:
        self._advance()
        prompt = self.job.prompt
        prompt.count = piece.prompt or prompt.count
        prompt.cached = prompt.cached if piece.cached is None else piece.cached
        self._written = piece.written or self._written
        if isinstance(context := piece.data.get("context"), list):
            prompt.left_behind.append(context)
        if text := piece.text:
            # A server may hold tokens back, as it does for a call to a tool, and send them as one piece.
            tokens = max(1, len(self._admission.model.vocabulary.split(text)))
            if self._is_stream and not self._seen and len(self.job.made) >= tokens:
                self._late_start = self._loaded.clock - self.job.made[tokens - 1]
                self._loaded.write_afresh(self.job, tokens)
                self._released, self._late_after = tokens, 0  # It is not to be counted twice.
            self._texts.append(text)
            self._seen += tokens
        self._pieces.put_nowait((piece, max(1, piece.written or self._seen)))
        self._advance()

    def _finish(self) -> None:
        self._advance()
        job, vocabulary = self.job, self._admission.model.vocabulary
        job.length = 0 if self._is_refusal else max(1, self._written or self._seen)
        job.prompt.left_behind.append(job.prompt.tokens + vocabulary.split("".join(self._texts)))
        if self._is_refusal or self._request.is_empty:
            self._loaded.cache.forget(job.prompt)
        self._loaded.cache.learn(job.prompt)
        self._loaded.drop_finished()
        self._pieces.put_nowait(None)
        self._progress.set()
        self._advance()

    async def _made(self, token: int) -> None:
        job = self.job
        while len(job.made) < (token if job.length is None else min(token, job.length)):
            self._progress.clear()
            await self._progress.wait()
        self._advance()
        if self._released < (reached := min(token, len(job.made), job.length or token)):
            self._released = reached
            self._late_after = max(self._late_after, self._loaded.clock - job.made[reached - 1])

    async def give(self, caller: asyncio.StreamWriter, *, chunked: bool, hides_usage: bool) -> None:
        """Nothing goes before the first token, not even the head, as with the servers themselves."""
        has_begun = False
        while held := await self._pieces.get():
            piece, token = held
            await self._made(token)
            if hides_usage and piece.is_only_usage:
                continue
            raw = piece.raw if self._is_refusal else restated(piece, self._durations())
            raw = without_usage(raw) if hides_usage else raw
            if not has_begun:
                status = b"HTTP/1.1 %d %s" % (self._head.status_code, self._head.reason)
                head = framed(status, self._head.headers.raw_items(), None if self._is_stream else len(raw))
                caller.write(head if chunked else head.replace(b"Transfer-Encoding: chunked\r\n", b""))
                has_begun = True
            caller.write(b"%x\r\n%s\r\n" % (len(raw), raw) if self._is_stream and chunked else raw)
            await caller.drain()
        if not self._is_whole:
            raise BrokenOff
        if self._is_stream and chunked:
            caller.write(b"0\r\n\r\n")

    def _durations(self) -> Durations:
        job = self.job
        made = job.made[: job.length or self._released or None] or [self._loaded.clock]
        tokens, cached = self._loaded.cache.counts(job.prompt)
        return Durations(
            total=asyncio.get_running_loop().time() - self._arrived,
            loading=self._admission.loading,
            reading=0 if job.began is None else made[0] - job.began,
            writing=max(0, made[-1] - made[0] - self._late_start),
            read=tokens - cached,
            written=min(len(made), len(job.made)),
        )

    def end(self) -> Generation | None:
        """Frees the board of it. None if there was nothing for the board to do, or it had not begun."""
        self._advance()
        job, took, loaded = self.job, self._durations(), self._loaded
        # A caller may have left only because the host had not yet given what the board had made.
        next_owed = self._released if self._request.streams else self._request.most_tokens - 1
        owed = job.made[next_owed:] if job.length is None else []
        late = self._late_start + max(self._late_after, loaded.clock - owed[0] if owed else 0)
        if job.length is None or not job.is_done:
            loaded.abandon(job)
        self._advance()
        if job.began is None or self._is_refusal or self._request.is_empty:
            return None
        tokens, cached = loaded.cache.counts(job.prompt)
        return Generation(
            model=self._admission.model.name,
            prompt=tokens,
            cached=cached,
            written=took.written,
            loading=round(took.loading, 4),
            reading=round(took.reading, 4),
            writing=round(took.writing, 4),
            total=round(took.total, 4),
            late=round(late, 4),
            misjudged=round(job.read - loaded.prompt_seconds(job), 4) if job.made else 0,
            fitted=self._admission.fitted,
            spread=self._admission.spread,
        )
