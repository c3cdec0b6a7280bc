"""A helper process's end of the pipe to the rig, for loops that cannot block on it."""

import json
import os
import sys
from typing import Any

STDIN = 0


class Channel:
    def __init__(self) -> None:
        self._partial = bytearray()

    def read(self) -> list[Any]:
        """The messages that have arrived. Call it when stdin is readable. Exits when the rig has gone."""
        data = os.read(STDIN, 2**20)
        if not data:
            sys.exit(0)
        self._partial += data
        if b"\n" not in data:
            return []
        *lines, self._partial = self._partial.split(b"\n")
        return [json.loads(line) for line in lines]

    def first(self) -> Any:
        """Blocks for the opening message. The rig sends no other until that one is answered."""
        while not (messages := self.read()):
            pass
        return messages[0]

    def write(self, message: object) -> None:
        print(json.dumps(message), flush=True)
