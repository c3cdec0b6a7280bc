"""A URL or a path that a reply gave, for a later request to go to."""

from typing import Self
from urllib.parse import quote, urljoin, urlsplit


def as_typed_in_url(text: str) -> str:
    return quote(text, safe="%/?:@!$&'()*+,;=[]")


def target_in(url: str) -> str:
    """Its path and query, ready to be sent."""
    parts = urlsplit(url)
    return as_typed_in_url((parts.path or "/") + (f"?{parts.query}" if parts.query else ""))


class Link(str):
    """A `Location` as it was written, which may be relative to the request that got it."""

    base: str

    @classmethod
    def found_at(cls, base: str, text: str) -> Self:
        link = cls(text)
        link.base = base
        return link


def linked_target(saved: object) -> str | None:
    """None for a value that is no link, such as an id."""
    if isinstance(saved, Link):
        return target_in(urljoin(saved.base or "/", saved))
    is_link = isinstance(saved, str) and saved.startswith(("/", "http://", "https://"))
    return target_in(str(saved)) if is_link else None
