"""A stand-in for a transcription service: sign in, upload a clip, and poll for its text."""

import email
import json
import secrets
import time
import wave
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from keypad import transcribe

_TIME_IN_QUEUE = 2.0
tokens: set[str] = set()
jobs: dict[str, tuple[float, dict[str, str]]] = {}  # When each will be finished, and how.


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.path == "/login":
            self.sign_in(json.loads(body))
        elif self.is_signed_in():
            form = email.message_from_bytes(
                f"Content-Type: {self.headers['Content-Type']}\n\n".encode() + body
            )
            clip = next(part.get_payload(decode=True) for part in form.walk() if part.get_filename())
            try:
                ending = {"status": "done", "text": transcribe(clip)}
            except (wave.Error, EOFError):
                ending = {"status": "failed"}
            jobs[job := secrets.token_hex(4)] = (time.monotonic() + _TIME_IN_QUEUE, ending)
            self.reply(202, id=job)

    def do_GET(self) -> None:
        if not self.is_signed_in():
            return
        if (job := jobs.get(self.path.removeprefix("/jobs/"))) is None:
            self.reply(404, error="no such job")
        else:
            self.reply(200, **(job[1] if time.monotonic() >= job[0] else {"status": "queued"}))

    def sign_in(self, account: object) -> None:
        if account == {"user": "clinic", "password": "demo"}:
            tokens.add(token := secrets.token_urlsafe())
            self.reply(200, token=token)
        else:
            self.reply(401, error="wrong user or password")

    def is_signed_in(self) -> bool:
        is_known = self.headers.get("Authorization", "").removeprefix("Bearer ") in tokens
        if not is_known:
            self.reply(401, error="sign in first")
        return is_known

    def reply(self, code: int, **document: str) -> None:
        body = json.dumps(document).encode()
        self.send_response(code)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


if __name__ == "__main__":
    ThreadingHTTPServer.request_queue_size = 256
    ThreadingHTTPServer(("0.0.0.0", 8000), Handler).serve_forever()
