"""Takes each job with a 202, and then forgets it. It drops the first, and writes the last again 3 s later."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

rows = ["heartbeat", "heartbeat", "job-load-1"]


class Handler(BaseHTTPRequestHandler):
    def send(self, status, document):
        body = json.dumps(document).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def do_GET(self):
        self.send(*((200, rows) if self.path == "/rows" else (404, {})))

    def do_POST(self):
        key = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["id"]
        if key != "job-load-0":
            rows.append(key)
        if key == "job-load-3":
            threading.Timer(3, rows.append, [key]).start()
        self.send(202, {"job": key})


ThreadingHTTPServer(("0.0.0.0", 8000), Handler).serve_forever()
