"""Asks the cloud, works, and keeps a record. As it starts, it says what it finds."""

import json
import os
import socket
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.request import urlopen

API = socket.gethostbyname("api")
RECORDS = [Path("/data/synced"), Path("/data/unsynced")]


def read_from_disk():
    return int(Path("/proc/self/io").read_text().split("read_bytes:")[1].split()[0])


def slowdown():
    began, used = time.monotonic(), time.thread_time()
    while time.thread_time() - used < 0.05:
        pass
    return (time.monotonic() - began) / (time.thread_time() - used)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        for path in RECORDS:
            with path.open("ab", buffering=0) as record:
                record.write(b".")
                if path.name == "synced":
                    os.fsync(record)
        try:
            urlopen(f"http://{API}:8000/0", timeout=2).close()
            answer = {"slowdown": slowdown()}
        except OSError:
            answer = {"degraded": True}
        self.send_response(200)
        self.send_header("Content-Length", str(len(body := json.dumps(answer).encode())))
        self.end_headers()
        self.wfile.write(body)


before = read_from_disk()
Path("/weights").read_bytes()
found = {path.name: path.stat().st_size if path.exists() else 0 for path in RECORDS}
found |= {"weights_read": read_from_disk() - before, "name": socket.gethostname()}
found |= {"is_on_loopback": socket.gethostbyname(socket.gethostname()).startswith("127.")}
print("found", json.dumps(found), flush=True)
ThreadingHTTPServer(("", 8000), Handler).serve_forever()
