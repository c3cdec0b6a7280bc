"""A YAML file as plain data that remembers the line of each key."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from testbed.errors import InputError
from testbed.spec.base import Location
from testbed.spec.numbers import NUMBER, as_number

LARGEST_FILE = 2**20
DEEPEST_NESTING = 40
MOST_VALUES = 100_000
MOST_TEXT = 16 * 2**20
RESET, OVERRIDE = "!reset", "!override"
SWITCHES = {"true": True, "false": False}


class _Loader(yaml.SafeLoader):
    """PyYAML alone follows YAML 1.1, where 1e-3 is text."""


_Loader.add_implicit_resolver("tag:yaml.org,2002:float", NUMBER, list("+-.0123456789"))


@dataclass
class Document:
    source: str
    data: Any = None
    places: dict[Location, str] = field(default_factory=dict)
    tags: dict[Location, str] = field(default_factory=dict)  # Compose's `!reset` and `!override`.

    def error(self, location: Location, message: str) -> InputError:
        """An error at the deepest part of `location` that the file has."""
        found: Location = ()
        for part in location:
            if (*found, part) in self.places:
                found = (*found, part)
        key = ".".join(map(str, found))
        return InputError(f"{self.places.get(found, self.source)}: {key + ': ' if key else ''}{message}")


def read_text(path: Path, limit: int) -> str:
    """The text of a file that a user brought."""
    try:
        with path.open("rb") as file:
            content = file.read(limit + 1)
        if len(content) > limit:
            raise InputError(f"{path}: larger than the limit of {limit // 2**20} MB")
        return content.decode("utf-8-sig")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        raise InputError(f"{path}:{line}: not UTF-8 text; save it as UTF-8") from error


def read_document(path: Path) -> Document:
    return parse_document(read_text(path, LARGEST_FILE), str(path))


def parse_document(text: str, source: str) -> Document:
    document = Document(source)
    try:
        root = yaml.compose(text, Loader=_Loader)
    except yaml.MarkedYAMLError as error:
        raise InputError(_syntax_message(error, text, source)) from error
    except yaml.YAMLError as error:
        raise InputError(f"{source}: not valid YAML: {str(error).splitlines()[0]}") from error
    except RecursionError as error:
        raise InputError(f"{source}: nested deeper than {DEEPEST_NESTING} levels") from error
    document.data = None if root is None else _Builder(document).build(root, ())
    return document


def _syntax_message(error: yaml.MarkedYAMLError, text: str, source: str) -> str:
    line = error.problem_mark.line if error.problem_mark else 0
    content = "".join(text.splitlines()[line : line + 1])
    hint = ""
    if "\t" in content:
        hint = "; indent with spaces, not tabs"
    elif content.startswith("```"):
        hint = "; take out the lines of backticks"
    elif "\u00a0" in "".join(text.splitlines()[max(line - 1, 0) : line + 1]):
        hint = "; this line or the one above has a no-break space, where a plain one is needed"
    elif "${" in content or "{{" in content:
        hint = "; put quotes around a value that holds braces"
    return f"{source}:{line + 1}: not valid YAML: {error.problem}{hint}"


class _Builder:
    """Builds values by YAML 1.2's rules, under which `off`, `no` and `10:30` stay text."""

    def __init__(self, document: Document) -> None:
        self._document = document
        self._values = self._text = 0

    def _place(self, node: yaml.Node) -> str:
        return f"{self._document.source}:{node.start_mark.line + 1}"

    def _count(self, node: yaml.Node, depth: int) -> None:
        self._values += 1
        if depth > DEEPEST_NESTING:
            raise InputError(f"{self._place(node)}: nested deeper than {DEEPEST_NESTING} levels")
        if self._values > MOST_VALUES:
            raise InputError(f"{self._place(node)}: more than {MOST_VALUES} values once aliases are expanded")

    def build(self, node: yaml.Node, location: Location) -> Any:
        self._count(node, len(location))
        if isinstance(node, yaml.ScalarNode):
            self._text += len(node.value)
            if self._text > MOST_TEXT:
                limit = f"more than {MOST_TEXT // 2**20} MB of text once aliases are expanded"
                raise InputError(f"{self._place(node)}: {limit}")
            return self._scalar(node)
        if isinstance(node, yaml.SequenceNode):
            return [self._child(item, item, (*location, i)) for i, item in enumerate(node.value)]
        pairs = self._pairs(node, len(location))
        return {name: self._child(key, value, (*location, name)) for name, (key, value) in pairs.items()}

    def _child(self, key: yaml.Node, value: yaml.Node, location: Location) -> Any:
        self._document.places[location] = self._place(key)
        if value.tag in (RESET, OVERRIDE):
            self._document.tags[location] = value.tag
        return self.build(value, location)

    def _pairs(self, node: yaml.Node, depth: int) -> dict[str, tuple[yaml.Node, yaml.Node]]:
        self._count(node, depth)
        if not isinstance(node, yaml.MappingNode):
            raise InputError(f"{self._place(node)}: only keys and values can be merged with <<")
        merged: dict[str, tuple[yaml.Node, yaml.Node]] = {}
        own: dict[str, tuple[yaml.Node, yaml.Node]] = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise InputError(f"{self._place(key)}: put quotes around a value that starts with {{{{")
            if key.tag.endswith(":merge"):
                for other in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                    merged = self._pairs(other, depth + 1) | merged
            elif (name := self._text_of(key)) in own:
                raise InputError(f"{self._place(key)}: the key {name!r} is given twice")
            else:
                own[name] = (key, value)
        return merged | own

    def _scalar(self, node: yaml.ScalarNode) -> object:
        kind = node.tag.rpartition(":")[2]
        if kind == "null":
            return None
        if kind == "bool":
            return SWITCHES.get(node.value.lower(), node.value)
        return as_number(node.value) if kind in ("int", "float") else self._text_of(node)

    def _text_of(self, node: yaml.ScalarNode) -> str:
        """JSON escapes an emoji as two halves, which PyYAML leaves apart."""
        try:
            return str(node.value).encode("utf-16", "surrogatepass").decode("utf-16")
        except UnicodeDecodeError as error:
            reason = "holds half of a \\u surrogate pair, which is not text"
            raise InputError(f"{self._place(node)}: {reason}") from error
