"""Keeps secrets out of what a run saves. The services and the load still get the real values.

A saved plan loses every value in an environment, a header, a build argument or `files`. In logs and
replies, those that could be secrets are replaced by `${NAME}`.
"""

import json
import re
from collections.abc import Iterator
from typing import Any, TypeVar
from urllib.parse import quote, quote_plus

from pydantic import BaseModel

from testbed.plan import Plan

M = TypeVar("M", bound=BaseModel)

HIDDEN = "(hidden)"
_WITHHELD = ("environment", "headers", "args", "files")
# Free text. Any other key is a name, or a rule that scoring needs as it was.
_FREE_TEXT = {"command", "entrypoint", "test", "json", "json_body", "form", "body", "url", "http", "external"}
_FREE_TEXT |= {"card", "model", "image", "arm_image", "reply", "notes", "user", "working_dir"}
_RULES = ("fallback", "declined", "poll", "save")
# The end of a word, so that PGPASSWORD and apiKey are secrets, and KEYWORDS, AUTHOR and MAX_TOKENS are not.
_SECRET_NAME = re.compile(
    r"(?i:(key|secret|pass(word|wd|phrase|code)?|pwd|credential|cookie|salt|signature)s?"
    r"|token|auth(orization|entication)?|private|(?<![a-z])pin)(?:(?<=[a-z])(?![a-z])|(?![A-Za-z]))"
)
# What comes from outside the scenario is hidden on the slightest hint.
_SECRET_VARIABLE = re.compile(
    r"key|token|secret|pass|pwd|pin\b|credential|auth|private|cookie|salt|signature", re.I
)
_NO_SECRET = re.compile(
    r"[\d.]+|true|false|\w+://[\w.:/-]*|\.?(/[\w.-]*)+|(application|text|audio|image)/.*", re.I
)
_PASSWORD_IN_URL = re.compile(r"://[^/@\s:]*:([^/@\s]{4,})@")
_ORIGIN = re.compile(r"\w+://[^/?]*")
_STANDS_ALONE = 12  # A shorter value is replaced only as a whole word.
_RECORDED_TEXT = ("line", "detail", "body", "error", "headers", "fields", "url", "problem")


def _withheld(data: Any) -> Iterator[tuple[str, str]]:
    if isinstance(data, dict):
        for key, value in data.items():
            if key in _WITHHELD and _is_pairs(value):
                yield from value.items()
            else:
                yield from _withheld(value)
    elif isinstance(data, list):
        for item in data:
            yield from _withheld(item)


def _is_pairs(value: object) -> bool:
    return isinstance(value, dict) and all(isinstance(item, str) for item in value.values())


def _secret_parts(
    name: str, value: str, shortest: int, names: re.Pattern[str] = _SECRET_NAME
) -> Iterator[str]:
    yield from _PASSWORD_IN_URL.findall(value)
    if names.search(name):
        if len(value) >= (6 if value.isdigit() else 4) and value.lower() not in ("true", "false", "none"):
            yield value
            yield from (word for word in re.split(r"[\s=;]+", value) if len(word) >= 8)  # After "Bearer".
    elif len(value) >= shortest and not _NO_SECRET.fullmatch(value):
        yield value


class _Replacer:
    def __init__(self, names: dict[str, str]) -> None:
        """`names` gives each secret's name."""
        self._stand_ins: dict[str, str] = {}
        self._names: dict[str, str] = {}
        for secret, name in names.items():
            # Digits may stand in JSON as a number, which must stay one.
            stand_in = "9" * len(secret) if secret.isdigit() else "${" + re.sub(r"\W", "_", name) + "}"
            for form in (secret, json.dumps(secret)[1:-1], quote(secret, ""), quote_plus(secret)):
                self._stand_ins[form.lower()], self._names[form.lower()] = stand_in, name
        forms = sorted(self._stand_ins, key=len, reverse=True)
        patterns = (
            re.escape(f) if len(f) >= _STANDS_ALONE else rf"(?<![^\W_]){re.escape(f)}(?![^\W_])"
            for f in forms
        )
        self._pattern = re.compile("|".join(patterns), re.IGNORECASE) if forms else None

    def names_in(self, data: Any) -> set[str]:
        """Those of the secrets that it would replace."""
        if isinstance(data, str) and self._pattern is not None:
            return {self._names.get(found.lower(), HIDDEN) for found in self._pattern.findall(data)}
        inner = data.values() if isinstance(data, dict) else data if isinstance(data, list) else ()
        return {name for item in inner for name in self.names_in(item)}

    def __call__(self, data: Any) -> Any:
        if self._pattern is None:
            return data
        if isinstance(data, str):
            return self._pattern.sub(lambda match: self._stand_ins.get(match[0].lower(), HIDDEN), data)
        if isinstance(data, dict):
            return {key: self(value) for key, value in data.items()}
        return [self(item) for item in data] if isinstance(data, list) else data


class Secrets:
    def __init__(self, plan: Plan) -> None:
        pairs = list(_withheld(plan.model_dump(mode="json")))
        certain = {
            s: name
            for name, value in plan.variables.items()
            for s in _secret_parts(name, value, 6, _SECRET_VARIABLE)
        }
        certain |= {s: n for n, value in pairs for s in _secret_parts(n, value, 10**9) if s not in certain}
        self._in_plans = _Replacer(certain)
        likely = {s: n for n, value in pairs if " " not in value for s in _secret_parts(n, value, 8)}
        # What a saved plan still shows is no secret, and replacing it in a reply could change the outcome.
        shown = self.hide(plan).model_dump_json().lower()
        names = likely | certain
        self.hide_text = _Replacer({s: n for s, n in names.items() if not _is_word_of(s.lower(), shown)})

    def hide(self, model: M) -> M:
        """A plan, or a part of one."""
        data = self._hidden(model.model_dump(mode="json"))
        if isinstance(model, Plan):
            data["name"] = self._in_plans(data["name"])
        return type(model).model_validate(data)

    def _hidden(self, data: Any) -> Any:
        if isinstance(data, list):
            return [self._hidden(item) for item in data]
        if not isinstance(data, dict):
            return data
        return {key: self._hidden_value(key, value) for key, value in data.items()}

    def _hidden_value(self, key: str, value: Any) -> Any:
        if key in ("services", "sites", "links", "conditions") and isinstance(
            value, dict
        ):  # Keyed by any name.
            return {name: self._hidden(item) for name, item in value.items()}
        if key in _WITHHELD and _is_pairs(value):
            return dict.fromkeys(value, HIDDEN)
        if key in ("url", "http", "external") and isinstance(value, str):
            origin = _ORIGIN.match(value)
            return origin[0] + self._in_plans(value[origin.end() :]) if origin else value
        if key in _RULES:
            return value
        return self._in_plans(value) if key in _FREE_TEXT else self._hidden(value)

    def hide_in_event(self, event: Any) -> Any:
        return event | {key: self.hide_text(event[key]) for key in _RECORDED_TEXT if key in event}


def _is_word_of(word: str, text: str) -> bool:
    return re.search(rf"(?<![^\W_]){re.escape(word)}(?![^\W_])", text) is not None
