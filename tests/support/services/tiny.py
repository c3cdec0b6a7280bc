"""What the test services share: a threaded JSON server, and a call that raises on any failure."""

import json
import socket
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit
from urllib.request import Request, urlopen


def call(url, body=None, timeout=None):
    """Unlike urllib's own, this timeout holds for the lookup too."""
    name = urlsplit(url).hostname
    url = url.replace(name, ThreadPoolExecutor(1).submit(socket.gethostbyname, name).result(timeout), 1)
    with urlopen(Request(url, None if body is None else json.dumps(body).encode()), timeout=timeout) as reply:
        return json.load(reply)


def serve(respond, port=8000):
    """`respond(path, body)` gives a reply, or a status and a reply, or None to hang up."""

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        wbufsize = -1

        def do_POST(self):
            size = int(self.headers.get("Content-Length", 0))
            answer = respond(self.path, json.loads(self.rfile.read(size)) if size else None)
            if answer is None:
                self.close_connection = True
                return
            status, reply = answer if isinstance(answer, tuple) else (200, answer)
            data = json.dumps(reply).encode()
            self.send_response(status)
            self.send_header("Content-Length", str(len(data)))
            self.end_headers()
            self.wfile.write(data)

        do_GET = do_POST

        def log_message(self, *_):
            pass

    ThreadingHTTPServer.request_queue_size = 1024
    server = ThreadingHTTPServer(("0.0.0.0", port), Handler)
    server.handle_error = lambda *_: None
    server.serve_forever()
