"""Tells a secret from a plain setting: by its name, by the text around it, or by looking random."""

import re
from collections.abc import Iterator
from itertools import pairwise
from urllib.parse import unquote

from testbed.spec.requests import PLACEHOLDER

Found = Iterator[tuple[str, str]]  # Each secret, and its name.

# The end of a word, so that PGPASSWORD and apiKey are secrets, and KEYWORDS, AUTHOR and MAX_TOKENS are not.
_SECRET_NAME = re.compile(
    r"(?i:(key(id)?|secret|(?<!by)(?<!com)pass(word|wd|phrase|code)?|pwd|credential|cookie|salt|signature)s?"
    r"|token|auth(orization|entication)?|bearer|private|(?<![a-z])(pin|sig|jwt))"
    r"(?:(?<=[a-z])(?![a-z])|(?![A-Za-z]))"
)
# These say where a secret is or how it is used, or mean another kind of key or token.
_SETTING_NAME = re.compile(
    r"^(old)?pwd$|(file|path|dir|url|uri|endpoint|host|port|mode|type|method|algorithm|name|prefix|ttl"
    r"|timeout|limit|length|size|enabled)$"
    r"|(sort|cache|primary|partition|routing|public)[_-]?keys?$|(max|stop|[be]os|pad)[_-]?token$",
    re.IGNORECASE,
)
_NO_VALUE = ("true", "false", "none", "null")
_SCHEME = r"(?:Bearer|Basic|Token) +"
_VALUE = rf"""(?:"([^"]*)"|'([^']*)'|((?:{_SCHEME})?[^\s"'&;,]+))"""
# Lookaheads, since one may stand inside another, as in --env=TOKEN=x.
_NAMED_VALUES = (
    re.compile(rf"""(?<![\w.@-])(?<!//)(?=([\w.-]+)["']?[ \t]*[=:][ \t]*{_VALUE})"""),  # Not host:port.
    re.compile(rf"(?<!\S)(?=(--?[\w-]+) +(?!-){_VALUE})"),
    re.compile(rf"\b(Bearer) +(?=\S{{8}}){_VALUE}"),
)
_PASSWORD = re.compile(r"""://[^/@\s:]*:([^/\s]+)@|(?<!\S)(?:-u|--user)[ =]["']?[^\s:]*:([^\s"']+)""")
_TOKEN = re.compile(r"[A-Za-z0-9_+-]{12,}")
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)


def names_a_secret(name: str) -> bool:
    return bool(_SECRET_NAME.search(name)) and not _SETTING_NAME.search(name)


def secrets_in(data: object, name: str = "", *, by_look: bool = False) -> Found:
    """In JSON data. All that lies under a secret's name is secret. `by_look` adds what looks random."""
    if isinstance(data, dict):
        for key, value in data.items():
            is_inherited = names_a_secret(name) and not (names_a_secret(key) or _SETTING_NAME.search(key))
            yield from secrets_in(value, name if is_inherited else key, by_look=by_look)
    elif isinstance(data, list):
        for item in data:
            yield from secrets_in(item, name, by_look=by_look)
        for flag, value in pairwise(data):  # The words of a command.
            if isinstance(flag, str) and isinstance(value, str) and re.fullmatch(r"--?[\w-]+", flag):
                yield from _in_text(f"{flag} {value}")
                yield from () if value.startswith("-") else _named(flag, value)
    elif isinstance(data, str | int):
        yield from _named(name, str(data))
        yield from _in_text(str(data))
        if by_look:
            yield from ((token, name) for token in _TOKEN.findall(str(data)) if _looks_random(token))


def _named(name: str, value: str) -> Found:
    if not names_a_secret(name):
        return
    # What fills a placeholder is not in the plan.
    for text in map(str.strip, PLACEHOLDER.split(value)[::2]):
        parts = [text, re.sub(f"^{_SCHEME}", "", text)]
        parts += [word for word in re.split(r"[\s=;]+", text) if len(word) >= 8]  # Cookies, a key's lines.
        if not re.fullmatch(_SCHEME, f"{text} "):
            yield from ((part, name.lstrip("-")) for part in parts if _can_be_told_apart(part))


def _in_text(text: str) -> Found:
    text = PLACEHOLDER.sub("''", text)
    pairs = [(match[1], match[match.lastindex or 0]) for p in _NAMED_VALUES for match in p.finditer(text)]
    pairs += [("password", "".join(groups)) for groups in _PASSWORD.findall(text)]
    for name, value in pairs:
        if not value.startswith(("$", "//", "{", "[")):  # A shell's variable, a URL, nested data.
            yield from _named(name, value)
            yield from _named(name, unquote(value))


def _can_be_told_apart(value: str) -> bool:
    """Anything shorter would also be found in honest text."""
    return len(value) >= (6 if value.isdigit() else 4) and value.lower() not in _NO_VALUE


def _looks_random(token: str) -> bool:
    """Names of models and hosts mix letters and digits too, but in short runs."""

    def changes(run: str) -> int:
        return len(re.findall(r"\d+|[A-Z]?[a-z]+|[A-Z]+(?![a-z])", run)) - 1

    runs = re.findall(r"[A-Za-z0-9]{12,}", token)
    return bool(_UUID.search(token)) or any(changes(run) >= (8 if run.isalpha() else 4) for run in runs)
