"""Grows until the whole process holds the megabytes given, and only then answers on port 8000."""

import sys
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Length", "2")
        self.end_headers()
        self.wfile.write(b"ok")


held = int(Path("/proc/self/status").read_text().split("RssAnon:")[1].split()[0]) * 1024
ballast = b"x" * (int(sys.argv[1]) * 2**20 - held)
HTTPServer(("", 8000), Handler).serve_forever()
