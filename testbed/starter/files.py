"""Writes a first scenario: all of its files, checked, or none."""

import json
import re
from contextlib import ExitStack
from importlib.resources import files
from pathlib import Path

from jinja2 import Environment, StrictUndefined

from testbed.errors import InputError
from testbed.plan import Plan
from testbed.scenario.resolve import load_plan
from testbed.starter.drafts import DUMMY_KEY, Draft

_PLAIN = re.compile(r"(?!(null|true|false)$)[a-z][\w./-]*(:[\w./@-]+)*", re.IGNORECASE | re.ASCII)
_LOCAL_APP = re.compile(r"  app: .*\n    command: .*\n")
_CONTAINED_APP = """  app:
    image: python:3.11-slim-bookworm
    volumes: [./example_service.py:/example_service.py:ro]
    command: python3 /example_service.py
"""


def _packaged(name: str) -> str:
    return files("testbed.starter").joinpath(name).read_text(encoding="utf-8")


def _as_yaml(value: object) -> str:
    """On one line, and with any dollar kept from being read as a variable."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_as_yaml(key)}: {_as_yaml(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_as_yaml, value)) + "]"
    if isinstance(value, str) and _PLAIN.fullmatch(value):
        return value
    return json.dumps(value, ensure_ascii=False).replace("$", "$$")


def drafted(draft: Draft, out: Path) -> dict[Path, str]:
    environment = Environment(undefined=StrictUndefined, trim_blocks=True, keep_trailing_newline=True)
    environment.filters["yaml"] = _as_yaml
    return {out: environment.from_string(_packaged("scenario.yaml.j2")).render(vars(draft), key=DUMMY_KEY)}


def example(out: Path, *, as_container: bool = False) -> dict[Path, str]:
    """An engine elsewhere can run no local process."""
    beside = {out.with_name(name): name for name in ("example_service.py", "example_questions.jsonl")}
    texts = {path: _packaged(f"example/{name}") for path, name in (beside | {out: "scenario.yaml"}).items()}
    if as_container:
        texts[out] = _LOCAL_APP.sub(_CONTAINED_APP, texts[out]).replace(
            " It needs no image and no network.", ""
        )
    return texts


def write_checked(texts: dict[Path, str], scenario: Path) -> Plan:
    with ExitStack() as undo:
        for path, text in texts.items():
            try:
                path.parent.mkdir(parents=True, exist_ok=True)
                with path.open("x", encoding="utf-8") as file:
                    undo.callback(path.unlink)
                    file.write(text)
            except FileExistsError as error:
                reason = "is already there, and is left as it is; choose another place with --out"
                raise InputError(f"{error.filename} {reason}") from error
            except (PermissionError, NotADirectoryError) as error:
                raise InputError(f"{path}: {error.strerror}") from error
        plan = load_plan(scenario)
        undo.pop_all()
    return plan
