"""Takes 80 ms to answer a question, and none for anything else. Its argument is its port."""

import sys
import time

from tiny import serve


def respond(path, body):
    time.sleep(0.08 * path.startswith("/ask"))
    return {"answer": "Paris"}


serve(respond, int(sys.argv[1]))
