"""`testbed run` as a sweep starts it: it waits for the host's turn, and stops when its input closes.

The run's own process holds the lock, so the next cannot begin until this one has torn down, even if the sweep
or its Dask worker was killed.
"""

import os
import signal
import sys
import threading

from testbed.cli import main
from testbed.cli.console import complain, say
from testbed.errors import ExitCode, RigError
from testbed.experiments.host_lock import host_lock


def _stop_at_end_of_input() -> None:
    while os.read(0, 1):
        pass
    os.kill(os.getpid(), signal.SIGINT)


if __name__ == "__main__":
    # A shell starts its background jobs deaf to SIGINT, and their children inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        threading.Thread(target=_stop_at_end_of_input, daemon=True).start()
        with host_lock(say):
            main()
    except KeyboardInterrupt:
        sys.exit(ExitCode.INTERRUPTED)
    except (RigError, OSError) as error:
        complain(str(error))
        sys.exit(ExitCode.BROKEN)
