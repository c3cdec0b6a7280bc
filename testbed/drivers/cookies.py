"""One user's cookies, by the standard library's rules."""

import re
from email.message import Message
from http.cookiejar import CookieJar
from types import SimpleNamespace
from typing import Any
from urllib.parse import urlsplit
from urllib.request import Request

from testbed.spec.urls import CONTROL_CHARACTER


class Jar:
    def __init__(self) -> None:
        self._cookies = CookieJar()

    def keep(self, url: str, set_cookies: list[str]) -> None:
        headers, host = Message(), urlsplit(url).hostname or ""
        # The library refuses a Domain with no dot, and most services' names have none.
        own_domain = re.compile(rf";\s*domain=\.?{re.escape(host)}\s*(?=;|$)", re.IGNORECASE)
        for line in set_cookies:
            headers["Set-Cookie"] = line if "." in host else own_domain.sub("", line)
        response: Any = SimpleNamespace(info=lambda: headers)
        self._cookies.extract_cookies(response, Request(url))

    def cookies_for(self, url: str) -> str:
        self._cookies.add_cookie_header(request := Request(url))
        return CONTROL_CHARACTER.sub("", request.get_header("Cookie", ""))


def cookie_header(by_hand: str, from_jar: str) -> str:
    """A cookie that the scenario writes out takes the place of the jar's of that name."""
    named = {pair.partition("=")[0].strip() for pair in by_hand.split(";")}
    others = [pair for pair in from_jar.split("; ") if pair.partition("=")[0] not in named]
    return "; ".join(filter(None, [by_hand, *others]))
