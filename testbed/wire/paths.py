"""A path of the user's, as the rig knows it. The rig is on Linux, so only one from Windows has to change."""

import json
import ntpath
import re
from collections.abc import Iterable
from pathlib import PureWindowsPath

_FROM_A_DRIVE = re.compile(r"[A-Za-z]:[\\/]|\\\\")
_JSON_TEXT_FROM_A_DRIVE = re.compile(r'"(?:[A-Za-z]:|\\\\\\\\)(?:[^"\\]|\\.)*"')


def on_the_rig(path: str) -> str:
    r"""`C:\data\a.wav` is `/windows/c/data/a.wav`, and `\\nas\share` is `/windows/nas/share`."""
    if not _FROM_A_DRIVE.match(path):
        return path
    whole = PureWindowsPath(ntpath.normpath(path))
    return "/".join(["/windows", *re.findall(r"[^\\:?]+", whole.drive.lower()), *whole.parts[1:]])


class RigPaths:
    """Renames these paths wherever one is the whole of a text in an order."""

    def __init__(self, paths: Iterable[str]) -> None:
        self._renamed = {path: there for path in paths if (there := on_the_rig(path)) != path}

    def in_json(self, line: str) -> str:
        return _JSON_TEXT_FROM_A_DRIVE.sub(self._rename, line) if self._renamed else line

    def _rename(self, text: re.Match[str]) -> str:
        there = self._renamed.get(json.loads(text[0]))
        return text[0] if there is None else json.dumps(there)
