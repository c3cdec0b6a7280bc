"""Serves POST /v1/audio/transcriptions, as OpenAI does, and GET /health."""

import asyncio
import os
from concurrent.futures import ThreadPoolExecutor
from typing import IO

from aiohttp import web
from faster_whisper import WhisperModel, decode_audio

# Whisper's mean log probability for a token, under which the caller is asked to speak again.
ASK_AGAIN_BELOW = float(os.environ.get("ASK_AGAIN_BELOW", "-0.6"))
MOST_WAITING = 8  # More than this would be answered after their callers had given up.


class Transcriber:
    def __init__(self) -> None:
        self._model = WhisperModel(os.environ["MODEL_DIR"], device="cpu", compute_type="int8", cpu_threads=1)
        self._worker = ThreadPoolExecutor(1)
        self._room = asyncio.Semaphore(MOST_WAITING)

    async def handle(self, request: web.Request) -> web.Response:
        clip = (await request.post()).get("file")
        if not isinstance(clip, web.FileField):
            return web.json_response({"error": "send the clip as the multipart field `file`"}, status=400)
        if self._room.locked():
            return web.json_response({"error": "busy"}, status=503, headers={"Retry-After": "5"})
        async with self._room:
            return await asyncio.wrap_future(self._worker.submit(self._transcribe, clip.file))

    def _transcribe(self, clip: IO[bytes]) -> web.Response:
        try:
            sound = decode_audio(clip)
        except (ValueError, IndexError, EOFError, OSError):
            return web.json_response({"error": "the file is not audio"}, status=400)
        decoded, _ = self._model.transcribe(
            sound, language="en", beam_size=1, temperature=0, without_timestamps=True, max_new_tokens=96
        )
        segments = list(decoded)
        if not segments or min(segment.avg_logprob for segment in segments) < ASK_AGAIN_BELOW:
            return web.json_response({"text": "", "ask_again": True})
        text = "".join(segment.text for segment in segments).strip()
        return web.json_response({"text": text, "ask_again": False})


async def health(request: web.Request) -> web.Response:
    return web.json_response({"status": "ok"})


if __name__ == "__main__":
    app = web.Application(client_max_size=25 << 20)
    app.add_routes([web.post("/v1/audio/transcriptions", Transcriber().handle), web.get("/health", health)])
    web.run_app(app, host=os.environ.get("BIND", "0.0.0.0"), port=int(os.environ.get("PORT", "8000")))
