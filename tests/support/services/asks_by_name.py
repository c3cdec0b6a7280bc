"""Calls the cloud with urllib, whose timeout leaves out the lookup. Any argument is a URL to try at start."""

import sys
from contextlib import suppress
from urllib.request import urlopen

from tiny import serve


def respond(path, body):
    try:
        urlopen("http://api.llm.example:8000/", timeout=0.3).close()
    except OSError:
        return {"answer": "Paris", "degraded": True}
    return {"answer": "Paris"}


for url in sys.argv[1:]:
    with suppress(OSError):
        urlopen(url, timeout=0.3).close()
serve(respond)
