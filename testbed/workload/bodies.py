"""A request's body: JSON, a form, multipart, text or a file's bytes."""

import html
import secrets
from collections.abc import Callable
from pathlib import PurePath
from urllib.parse import quote_plus

from testbed.spec.requests import RawFile, Step
from testbed.workload.attachments import media_type
from testbed.workload.placeholders import Escape, Placeholders, Values, to_json

Body = Callable[[Values], tuple[str, bytes]]  # Gives its media type too.

_FORM = "application/x-www-form-urlencoded"
_AS_BROWSERS_QUOTE = str.maketrans({'"': "%22", "\r": "%0D", "\n": "%0A", "\\": "%5C"})


def body_of(step: Step, placeholders: Placeholders) -> Body | None:
    if step.json_body is not None:
        value = placeholders.json(step.json_body)
        return lambda values: ("application/json", to_json(value(values)).encode())
    if step.files is not None:
        return _multipart(step.form or {}, step.files, placeholders)
    if step.form is not None:
        pairs = [[placeholders.text(t, quote_plus, quote_plus) for t in pair] for pair in step.form.items()]
        return lambda values: (_FORM, "&".join(f"{k(values)}={v(values)}" for k, v in pairs).encode())
    if isinstance(step.body, RawFile):
        locate = placeholders.path(step.body.file)
        return lambda values: (media_type(path := locate(values)), values.contents[path])
    if step.body is not None:
        declared = next((v for name, v in step.headers.items() if name.lower() == "content-type"), "")
        text = placeholders.text(step.body, _escape_for(declared))
        return lambda values: ("text/plain; charset=utf-8", text(values).encode())
    return None


def _escape_for(content_type: str) -> Escape:
    kind = content_type.partition(";")[0].strip().lower()
    if kind.endswith("json"):
        return lambda text: to_json(text)[1:-1]
    if kind.endswith("xml"):
        return html.escape
    return quote_plus if kind == _FORM else str


def _quoted(name: str) -> str:
    return name.translate(_AS_BROWSERS_QUOTE)


def _multipart(form: dict[str, str], files: dict[str, str], placeholders: Placeholders) -> Body:
    boundary = secrets.token_hex(16)

    def opening(name: str) -> Callable[[Values], str]:
        fill = placeholders.text(name, _quoted, _quoted)
        return lambda values: f'--{boundary}\r\nContent-Disposition: form-data; name="{fill(values)}"'

    texts = [(opening(name), placeholders.text(text, str)) for name, text in form.items()]
    uploads = [(opening(name), placeholders.path(source)) for name, source in files.items()]

    def body(values: Values) -> tuple[str, bytes]:
        parts = [f"{head(values)}\r\n\r\n{text(values)}\r\n".encode() for head, text in texts]
        for head, locate in uploads:
            path = locate(values)
            about = f'; filename="{_quoted(PurePath(path).name)}"\r\nContent-Type: {media_type(path)}\r\n\r\n'
            parts += [(head(values) + about).encode(errors="replace"), values.contents[path], b"\r\n"]
        return f"multipart/form-data; boundary={boundary}", b"".join([*parts, f"--{boundary}--\r\n".encode()])

    return body
