"""A store-and-forward pair: `outbox.py device` keeps records on disk until `outbox.py cloud` has them.

BUG=no-fsync acknowledges a record before it is on disk. BUG=no-dedupe stores a resent record twice.
"""

import json
import os
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.request import urlopen

BUG = os.environ.get("BUG")
DATA = Path("/data")
IS_DEVICE = sys.argv[1] == "device"
lock = threading.Lock()
records: list[str] = []


def store(new: list[str]) -> None:
    with lock:
        if not IS_DEVICE and BUG != "no-dedupe":
            new = [record for record in new if record not in records]
        if IS_DEVICE:
            with (DATA / "outbox").open("a") as file:
                file.writelines(f"{record}\n" for record in new)
                if BUG != "no-fsync":
                    file.flush()
                    os.fsync(file.fileno())
        records.extend(new)


def forward() -> None:
    """After a restart it sends everything again, and relies on the cloud to know what it has."""
    sent = 0
    while True:
        try:
            if batch := records[sent:]:
                urlopen("http://cloud-store:8000/records", json.dumps(batch).encode(), timeout=2).close()
                sent += len(batch)
        except OSError as error:
            print("will send again:", error)
        time.sleep(0.2)


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        store(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        self.reply({"stored": True})

    def do_GET(self) -> None:
        self.reply({"ids": records})

    def reply(self, value: object) -> None:
        body = json.dumps(value).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


if IS_DEVICE:
    (DATA / "outbox").touch()
    records += (DATA / "outbox").read_text().split()
    threading.Thread(target=forward, daemon=True).start()
ThreadingHTTPServer(("0.0.0.0", 8000), Handler).serve_forever()
