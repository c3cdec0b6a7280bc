"""`{{ field }}`: parsed once, filled for every request, and escaped for where it stands."""

import json
from base64 import b64encode
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Self

from testbed.spec.fields import plain_name
from testbed.spec.requests import PLACEHOLDER
from testbed.spec.suggest import unknown
from testbed.workload.attachments import media_type
from testbed.workload.workload import Fields


class Base64(str):
    """Bytes, as JSON holds them. A protocol that has bytes of its own tells them from text by this type."""

    @classmethod
    def of(cls, content: bytes) -> Self:
        return cls(b64encode(content), "ascii")


class History(list[dict[str, str]]):
    """A conversation's earlier messages. Among the items of a list, it gives each as an item."""


HISTORY = "history"
Escape = Callable[[str], str]
_OWN_FIELD = "row."  # `{{ row.id }}` is the dataset's id, which `{{ id }}` hides.
_FILE_FILTERS: dict[str, Callable[[str, bytes], str]] = {
    "base64": lambda _, content: Base64.of(content),
    "data_url": lambda path, content: f"data:{media_type(path)};base64,{b64encode(content).decode()}",
}


class Values(NamedTuple):
    """All that one request can be filled from."""

    id: str
    fields: Fields
    saved: Fields
    contents: Mapping[str, bytes]  # By path.
    route: str | None = None  # A recorded method and path, in place of the step's.

    def named(self, name: str) -> Any:
        if name == "id":
            return self.id
        return self.saved[name] if name in self.saved else self.field(name)

    def field(self, name: str) -> Any:
        if name in self.fields:
            return self.fields[name]
        name = name.removeprefix(_OWN_FIELD)
        for key, value in self.fields.items():
            if plain_name(key) == plain_name(name):
                return value
        known = [*self.fields, *self.saved]
        raise ValueError(f"cannot fill {{{{ {name} }}}}: {unknown('field', name, known)}")


to_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


def _spread(value: Any) -> list[Any]:
    return value if isinstance(value, History) else [value]


class Placeholders:
    """Makes functions that fill templates, and notes what they will ask for."""

    def __init__(self) -> None:
        self.names: set[str] = set()  # As typed: fields and saved values.
        self.file_fields: set[str] = set()
        self.paths: set[str] = set()  # Files that the scenario itself names.

    def fields(self, saved: set[str]) -> set[str]:
        return {name.removeprefix(_OWN_FIELD) for name in self.names - saved} | self.file_fields

    def path(self, source: str) -> Callable[[Values], str]:
        if alone := PLACEHOLDER.fullmatch(source):
            if "|" in alone[1]:
                raise ValueError(f"{source}: a file is sent as it is here, so leave out the filter")
            return self._file_field(alone[1].strip())
        self.paths.add(source)
        return lambda _: source

    def _file_field(self, name: str) -> Callable[[Values], str]:
        """Only a dataset can name a file: a path from a server's reply is never opened."""
        self.file_fields.add(name.removeprefix(_OWN_FIELD))
        return lambda values: str(values.field(name))

    def _value(self, typed: str) -> Callable[[Values], Any]:
        name, bar, kind = (part.strip() for part in typed.partition("|"))
        if not bar:
            self.names |= {name} - {"id"}
            return lambda values: values.named(name)
        if kind not in _FILE_FILTERS:
            raise ValueError(f"{{{{ {typed.strip()} }}}}: {unknown('filter', kind, _FILE_FILTERS)}")
        locate, encode = self._file_field(name), _FILE_FILTERS[kind]
        return lambda values: encode(path := locate(values), values.contents[path])

    def text(self, template: str, escape: Escape, escape_literal: Escape = str) -> Callable[[Values], str]:
        first, *rest = PLACEHOLDER.split(template)
        start = escape_literal(first)
        pairs = zip(rest[::2], rest[1::2], strict=True)
        pieces = [(name.strip(), self._value(name), escape_literal(literal)) for name, literal in pairs]

        def fill(values: Values) -> str:
            text = start
            for name, find, literal in pieces:
                value = find(values)
                if value is None:
                    raise ValueError(f"cannot fill {{{{ {name} }}}}: it is null")
                text += escape(value if isinstance(value, str) else to_json(value)) + literal
            return text

        return fill

    def json(self, template: Any) -> Callable[[Values], Any]:
        if isinstance(template, dict):
            pairs = [(self.text(key, str), self.json(value)) for key, value in template.items()]
            return lambda values: {key(values): value(values) for key, value in pairs}
        if isinstance(template, list):
            items = [self.json(item) for item in template]
            if HISTORY in self.names:
                return lambda values: [one for item in items for one in _spread(item(values))]
            return lambda values: [item(values) for item in items]
        if not isinstance(template, str):
            return lambda _: template
        if alone := PLACEHOLDER.fullmatch(template):
            return self._value(alone[1])
        return self.text(template, str)
