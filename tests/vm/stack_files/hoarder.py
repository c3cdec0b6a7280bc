"""Answers every request, having first taken as many megabytes as its path says."""

from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

hoard = []


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        hoard.append(b"x" * int(self.path[1:]) * 2**20)
        self.send_response(200)
        self.send_header("Content-Length", "2")
        self.end_headers()
        self.wfile.write(b"ok")


ThreadingHTTPServer(("", 8000), Handler).serve_forever()
