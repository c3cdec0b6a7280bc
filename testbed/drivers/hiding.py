"""Keeps what `setup` saved out of the record, should a server say it back."""

import json

from testbed.workload.workload import Fields

_SHORTEST = 8  # Anything shorter would also be found in honest answers.


class Secrets:
    def __init__(self, saved: Fields) -> None:
        self._marks = {
            spelling: f"[{name}]"
            for name, value in saved.items()
            if isinstance(value, str) and len(value) >= _SHORTEST
            for spelling in (value, json.dumps(value)[1:-1])
        }

    def __bool__(self) -> bool:
        return bool(self._marks)

    def hidden(self, text: str, fields: Fields) -> str:
        """What the row itself holds is no secret, and its answer may need it."""
        for secret, mark in self._marks.items():
            if secret in text and secret not in str(fields):
                text = text.replace(secret, mark)
        return text
