"""The load generator's process: `python -m testbed.drivers.worker`.

stdin:  {"workloads": [...], "sites": {SITE: {"hosts": {NAME: ADDRESS}, "resolver", "namespace"}}}
stdout: {"type": "ready"}
stdin:  {"zero": time.monotonic() at the timeline's zero, "saved": {SITE: ...}, "share", "has_help"}
stdout: a RequestEvent for each request, as it ends

With `has_help` it writes {"type": "busy"} while it is short of CPU. Any further order is answered with
{"ask", "answer": {"share"}}, and that share of the requests is then another worker's to play.
A locustfile's worker ends with {"type": "played", "scored", "problems"}.

It exits with 0 after the last event, and at once, with 130, if either pipe closes first.
"""

import os
import resource
import signal
from contextlib import suppress

_MOST_OPEN_FILES = 2**20


def _raise_open_file_limit() -> None:
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    soft = _MOST_OPEN_FILES if hard == resource.RLIM_INFINITY else hard
    with suppress(ValueError, OSError):  # Running out is then recorded as the generator's fault.
        resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the rig's to handle.
    _raise_open_file_limit()
    reports = os.dup(1)
    os.dup2(2, 1)  # Whatever a library prints goes to stderr.
    os.environ.pop("LOCUST_SKIP_MONKEY_PATCH", None)

    from testbed.drivers.runner import run

    run(0, reports)
    os._exit(0)  # Locust's own greenlets never end, and there is nothing left to flush.


if __name__ == "__main__":
    main()
