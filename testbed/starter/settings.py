"""The texts in which a service says whom it calls: its variables, its command and its configuration files."""

import os
import re
import shlex
from contextlib import suppress
from pathlib import Path
from typing import Any

from testbed.errors import InputError
from testbed.spec.document import read_text

Service = dict[str, Any]

_CONFIGURATION = (".yaml", ".yml", ".toml", ".json", ".ini", ".conf", ".cfg", ".env")
_LARGEST = 256 * 2**10
_COMMENT = re.compile(r"(?m)(^|[ \t])#.*")


def variables_of(service: Service) -> dict[str, str]:
    return {name: str(value) for name, value in (service.get("environment") or {}).items()}


def words_of(service: Service) -> list[str]:
    command = service.get("command") or []
    try:
        return shlex.split(command) if isinstance(command, str) else list(map(str, command))
    except ValueError:
        return []


def configuration_of(service: Service, folder: Path) -> dict[str, str]:
    """By file name, with no comments: those that are mounted one by one, or that a local process is given."""
    paths = [volume["source"] for volume in service.get("volumes", []) if volume["type"] == "bind"]
    if "image" not in service and "build" not in service:
        paths += [word.rpartition("=")[2] for word in words_of(service)]
    texts = {Path(target).name: str(text) for target, text in service.get("files", {}).items()}
    for path in (folder / path for path in paths):
        if path.name.lower().endswith(_CONFIGURATION) and os.path.isfile(path):
            with suppress(InputError):  # Too large, or not text, so no one's settings.
                texts[path.name] = read_text(path, _LARGEST)
    return {name: _COMMENT.sub("", text) for name, text in texts.items()}
