"""Services for `explore` to break: `breakable.py ROLE [FLAW]`. With no flaw, each survives any schedule.

The gateway asks `llm`, and `standby` if that fails. The outbox keeps writes on disk until `store` has them.
"""

import http.client
import json
import os
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

ROLE, FLAW = [*sys.argv[1:], ""][:2]
JOURNAL = Path("journal")
LOCK = threading.Lock()


class Refused(Exception):
    pass


def call(host, path, body=None):
    """The reply's JSON. Raises Refused, with the status if there was one."""
    connection = http.client.HTTPConnection(host, 8000, timeout=0.6)
    try:
        connection.request("POST", path, json.dumps(body))
        reply = connection.getresponse()
        if reply.status != 200:
            raise Refused(reply.status)
        text = reply.read()
        if FLAW == "chokes-on-a-page" and text.startswith(b"<"):
            os._exit(1)
        return json.loads(text)["result"]
    except (OSError, ValueError, KeyError, http.client.HTTPException) as error:
        raise Refused(None) from error
    finally:
        connection.close()


class Gateway:
    def __init__(self):
        self.failures, self.trips, self.open_until, self.has_token = 0, 0, 0.0, True
        if FLAW == "boots-only-online" and JOURNAL.exists():
            call("llm", "/models")
        JOURNAL.touch()
        threading.Thread(target=self.renew_token, daemon=True).start()

    def renew_token(self):
        time.sleep(8)
        while True:
            try:
                self.has_token = bool(call("llm", "/token"))
                return
            except Refused:
                self.has_token = False
                if FLAW == "renews-once":
                    return
                time.sleep(0.3)

    def ask_llm(self):
        if time.monotonic() < self.open_until or not self.has_token:
            raise Refused(None)
        try:
            answer = call("llm", "/ask")
        except Refused as refusal:
            with LOCK:
                self.failures += 1
                self.trips += self.failures == 3
                if self.failures >= 3:
                    is_for_good = {
                        "opens-for-good-on-429": refusal.args == (429,),
                        "closes-once": self.trips > 1,
                    }
                    wait = 1e6 if is_for_good.get(FLAW) else 0.5
                    self.open_until = max(self.open_until, time.monotonic() + wait)
            raise
        self.failures = 0
        return answer

    def __call__(self, body):
        try:
            return 200, {"answer": self.ask_llm()}
        except Refused:
            pass
        try:
            return 200, {"answer": call("standby", "/ask"), "degraded": True}
        except Refused:
            return (200, {"answer": "Lyon"}) if FLAW == "guesses-when-alone" else (503, {})


class Outbox:
    def __init__(self):
        self.waiting = JOURNAL.read_text().split() if JOURNAL.exists() else []
        self.is_online, self.journal = True, JOURNAL
        threading.Thread(target=self.forward, daemon=True).start()
        if FLAW == "compacts-in-place":
            threading.Thread(target=self.compact, daemon=True).start()

    def __call__(self, body):
        with LOCK:
            self.waiting.append(body["id"])
            if self.is_online or FLAW != "backlog-in-memory":
                with self.journal.open("a") as journal:
                    print(body["id"], file=journal)
        return 202, {}

    def forward(self):
        while True:
            batch = self.waiting[:]
            try:
                if batch:
                    call("store", "/add", batch)
                    with LOCK:
                        del self.waiting[: len(batch)]
                self.is_online = True
            except Refused:
                self.is_online = False
            time.sleep(0.3)

    def compact(self):
        """For 700 ms, new writes go to a file that a restart ignores."""
        time.sleep(5.5)
        self.journal = Path("journal.new")
        time.sleep(0.7)
        with LOCK, JOURNAL.open("a") as journal:
            print(*self.waiting, file=journal)
            self.journal = JOURNAL


class Store:
    def __init__(self):
        self.ids = []

    def __call__(self, body):
        with LOCK:
            self.ids += [key for key in body or () if FLAW == "adds-twice" or key not in self.ids]
            return 200, {"result": True, "ids": self.ids[:]}


def provider():
    return lambda body: (200, {"result": "Paris"})


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_POST(self):
        status, reply = answer(
            json.loads(self.rfile.read(int(self.headers["Content-Length"] or 0)) or "null")
        )
        content = json.dumps(reply).encode()
        self.send_response(status)
        self.send_header("Content-Length", len(content))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST


class Server(ThreadingHTTPServer):
    request_queue_size = 256

    def handle_error(self, *_):
        pass


answer = {"gateway": Gateway, "outbox": Outbox, "store": Store, "provider": provider}[ROLE]()
Server(("0.0.0.0", 8000), Handler).serve_forever()
