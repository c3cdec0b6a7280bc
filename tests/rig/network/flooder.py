"""Serves HTTP, and sends UDP to the host that it is given, far faster than the packet engine can read it."""

import socket
import sys
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

UDP_SEGMENT = 103

threading.Thread(target=ThreadingHTTPServer(("", 8000), SimpleHTTPRequestHandler).serve_forever).start()
if target := sys.argv[1:]:
    address = socket.gethostbyname(target[0]), 9
    sender = socket.socket(type=socket.SOCK_DGRAM)
    sender.setsockopt(socket.SOL_UDP, UDP_SEGMENT, 20)
    while True:
        sender.sendto(bytes(64 * 20), address)
