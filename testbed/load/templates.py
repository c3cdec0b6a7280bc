"""Makes a request from a load and a row. Each `{{ field }}` is escaped for where it stands."""

import html
import json
from collections.abc import Callable
from typing import Any, NamedTuple
from urllib.parse import quote, quote_plus, urlsplit

from testbed.load.datasets.rows import plain_name
from testbed.load.workload import Fields
from testbed.scenario.load import PLACEHOLDER, Load
from testbed.scenario.suggest import unknown
from testbed.scenario.urls import CONTROL_CHARACTER

Escape = Callable[[str], str]
Lookup = Callable[[str], Any]

_FORM = "application/x-www-form-urlencoded"
_OWN_FIELD = "row."  # `{{ row.id }}` is the dataset's id, which `{{ id }}` hides.


class Origin(NamedTuple):
    host: str
    port: int
    tls: bool


class Request(NamedTuple):
    origin: Origin
    method: str
    message: bytes


def _for_url(text: str) -> str:
    return quote(text, safe="")


def _as_typed_in_url(text: str) -> str:
    return quote(text, safe="%/?:@!$&'()*+,;=[]")


def _for_header(text: str) -> str:
    return CONTROL_CHARACTER.sub(lambda match: _for_url(match[0]), text)


def _to_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def _escape_for(content_type: str) -> Escape:
    media_type = content_type.partition(";")[0].strip().lower()
    if media_type.endswith("json"):
        return lambda text: _to_json(text)[1:-1]
    if media_type.endswith("xml"):
        return html.escape
    return quote_plus if media_type == _FORM else str


def _field(name: str, fields: Fields) -> Any:
    if name in fields:
        return fields[name]
    name = name.removeprefix(_OWN_FIELD)
    for key, value in fields.items():
        if plain_name(key) == plain_name(name):
            return value
    raise ValueError(f"cannot fill {{{{ {name} }}}}: {unknown('field', name, fields)}")


class RequestTemplate:
    """Parsed once, as `render` runs for every request."""

    def __init__(self, load: Load) -> None:
        self.field_names: set[str] = set()
        url = urlsplit(load.url)
        tls = url.scheme == "https"
        self._origin = Origin(url.hostname or "", url.port or (443 if tls else 80), tls)
        target = (url.path or "/") + (f"?{url.query}" if url.query else "")
        self._target = self._text(target, _for_url, _as_typed_in_url)

        headers = {
            "Host": url.netloc,
            "User-Agent": "lowres-testbed",
            "Accept": "*/*",
            "Accept-Encoding": "gzip",
        }
        if load.connection == "new":
            headers["Connection"] = "close"
        given = {name.lower(): value for name, value in load.headers.items()}
        self._body: Callable[[Lookup], str] | None = None
        if load.json_body is not None:
            headers["Content-Type"] = "application/json"
            value = self._json(load.json_body)
            self._body = lambda lookup: _to_json(value(lookup))
        elif load.form is not None:
            headers["Content-Type"] = _FORM
            self._body = self._form(load.form)
        elif load.body is not None:
            headers["Content-Type"] = "text/plain; charset=utf-8"
            self._body = self._text(load.body, _escape_for(given.get("content-type", "")))
        headers = {name: value for name, value in headers.items() if name.lower() not in given} | load.headers
        lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        self._headers = self._text(lines, _for_header)
        self._method = load.method or ("GET" if self._body is None else "POST")

    def render(self, request_id: str, fields: Fields) -> Request:
        """Raises ValueError if the row cannot fill the template."""

        def lookup(name: str) -> Any:
            return request_id if name == "id" else _field(name, fields)

        body = b"" if self._body is None else self._body(lookup).encode()
        head = f"{self._method} {self._target(lookup)} HTTP/1.1\r\n{self._headers(lookup)}"
        if self._body is not None or self._method in ("POST", "PUT", "PATCH"):
            head += f"Content-Length: {len(body)}\r\n"
        return Request(self._origin, self._method, f"{head}\r\n".encode() + body)

    def _name(self, typed: str) -> str:
        name = typed.strip()
        if name != "id":
            self.field_names.add(name.removeprefix(_OWN_FIELD))
        return name

    def _text(self, template: str, escape: Escape, escape_literal: Escape = str) -> Callable[[Lookup], str]:
        first, *rest = PLACEHOLDER.split(template)
        start = escape_literal(first)
        pairs = zip(rest[::2], rest[1::2], strict=True)
        pieces = [(self._name(name), escape_literal(literal)) for name, literal in pairs]

        def fill(lookup: Lookup) -> str:
            text = start
            for name, literal in pieces:
                value = lookup(name)
                if value is None:
                    raise ValueError(f"cannot fill {{{{ {name} }}}}: it is null")
                text += escape(value if isinstance(value, str) else _to_json(value)) + literal
            return text

        return fill

    def _form(self, form: dict[str, str]) -> Callable[[Lookup], str]:
        pairs = [[self._text(text, quote_plus, quote_plus) for text in pair] for pair in form.items()]
        return lambda lookup: "&".join(f"{key(lookup)}={value(lookup)}" for key, value in pairs)

    def _json(self, template: Any) -> Callable[[Lookup], Any]:
        if isinstance(template, dict):
            pairs = [(self._text(key, str), self._json(value)) for key, value in template.items()]
            return lambda lookup: {key(lookup): value(lookup) for key, value in pairs}
        if isinstance(template, list):
            items = [self._json(item) for item in template]
            return lambda lookup: [item(lookup) for item in items]
        if not isinstance(template, str):
            return lambda _: template
        if alone := PLACEHOLDER.fullmatch(template):
            name = self._name(alone[1])
            return lambda lookup: lookup(name)
        return self._text(template, str)
