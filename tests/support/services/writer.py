"""Writes and syncs 10 MB to its volume for each request, and says how long that took."""

import os
import shutil
import time

from tiny import serve


def respond(path, body):
    began = time.monotonic()
    try:
        with open("/data/block", "wb") as file:
            file.write(bytes(10 * 2**20))
            file.flush()
            os.fsync(file.fileno())
        os.unlink("/data/block")
    except OSError as error:
        return 507, {"error": error.strerror}
    return {"seconds": time.monotonic() - began, "size": shutil.disk_usage("/data").total}


serve(respond)
