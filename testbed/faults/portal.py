"""`portal`: a captive portal answers every call that would have crossed a link."""

from typing import Literal, Self
from urllib.parse import urlsplit

from pydantic import Field, model_validator

from testbed.faults.base import Page, SignIn
from testbed.faults.carried import Carried
from testbed.spec.base import Problem, Text
from testbed.spec.requests import Headers
from testbed.spec.topology import NOWHERE

_REDIRECTS = (301, 302, 303, 307, 308)
_STATUSES = (200, *_REDIRECTS, 403, 511)
_LOGIN = f"http://{NOWHERE}/portal/login"
_PAGE = "<!doctype html><html><title>Sign in</title><body>Sign in to use this network</body></html>"


class Portal(Carried):
    counts = "packets, calls"
    ways = ({},)

    fault: Literal["portal"]
    status: int = Field(
        302,
        description="301, 302, 303, 307 or 308 redirects. 200, 403 or 511 gives the page at once",
        json_schema_extra={"enum": list(_STATUSES)},
    )
    # Long enough to be told from an answer, and short enough for any client's first window.
    body: Text = Field(
        _PAGE,
        min_length=8,
        max_length=8000,
        description="The sign-in page, of 8 to 8,000 characters. Default: a short one",
    )
    headers: Headers = Field(
        {}, description="Added to its replies. `Location` moves the page, which the portal knows by its path"
    )

    @model_validator(mode="after")
    def _is_a_portals_reply(self) -> Self:
        if self.status not in _STATUSES:
            raise Problem(f"a portal answers with one of {', '.join(map(str, _STATUSES))}", "status")
        for name, value in self.headers.items():
            if name.lower() == "location" and urlsplit(value).path in ("", "/"):
                raise Problem("needs a path, by which the portal knows its own page", "headers", name)
        return self

    @property
    def noun(self) -> str:
        return "captive portal"

    @property
    def details(self) -> list[str]:
        return ["redirects to its page" if self.status in _REDIRECTS else f"its page, status {self.status}"]

    @property
    def sign_in(self) -> SignIn:
        headers = {"Content-Type": "text/html; charset=utf-8", "Cache-Control": "no-store"}
        headers |= {"Location": _LOGIN} if self.status in _REDIRECTS else {}
        headers |= {name.title(): value for name, value in self.headers.items()}
        return SignIn(self.status, headers, self.body)

    @property
    def page(self) -> Page:
        return Page(200, self.body)
