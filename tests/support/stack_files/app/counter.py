"""Counts visits in Redis."""

import json
import os
import signal
import socket
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Counter(BaseHTTPRequestHandler):
    def do_GET(self):
        with socket.create_connection((os.environ["REDIS_HOST"], 6379), timeout=5) as redis:
            redis.sendall(b"INCRBY visits %d\r\n" % (self.path != "/health"))
            body = json.dumps({"visits": int(redis.makefile().readline()[1:])}).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # Or else `down` would wait ten seconds.
ThreadingHTTPServer(("", 8000), Counter).serve_forever()
