"""What a browser changes in a request: it adds cookies, and follows a redirect. No I/O."""

from typing import NamedTuple, Self
from urllib.parse import urljoin, urlsplit

from testbed.drivers.cookies import cookie_header
from testbed.drivers.driver import Reply
from testbed.spec.urls import port_of, uses_tls
from testbed.workload.failures import Failure
from testbed.workload.links import target_in
from testbed.workload.templates import HttpRequest, Server

_FOR_ONE_ORIGIN = ("host", "authorization", "cookie")  # As in curl.
_OF_A_BODY = ("content-length", "content-type", "content-encoding", "content-language")


class _Parts(NamedTuple):
    """A request is rendered straight to bytes, and only the few that need it are taken apart again."""

    target: str
    headers: dict[str, str]
    body: bytes

    @classmethod
    def of(cls, request: HttpRequest) -> Self:
        head, _, body = request.message.partition(b"\r\n\r\n")
        first, *lines = head.decode().split("\r\n")
        return cls(first.split(" ")[1], dict(line.split(": ", 1) for line in lines), body)

    def header(self, name: str) -> str:
        return next((value for key, value in self.headers.items() if key.lower() == name), "")

    def without(self, *names: str) -> dict[str, str]:
        return {key: value for key, value in self.headers.items() if key.lower() not in names}

    def message(self, method: str) -> bytes:
        lines = "".join(f"{name}: {value}\r\n" for name, value in self.headers.items())
        return f"{method} {self.target} HTTP/1.1\r\n{lines}\r\n".encode() + self.body


def url_of(request: HttpRequest) -> str:
    """As the server knows it, so under a `Host` header that the load gave."""
    parts = _Parts.of(request)
    return f"{'https' if request.server.tls else 'http'}://{parts.header('host')}{parts.target}"


def with_cookies(request: HttpRequest, cookies: str) -> HttpRequest:
    parts = _Parts.of(request)
    headers = parts.without("cookie") | {"Cookie": cookie_header(parts.header("cookie"), cookies)}
    return request._replace(message=parts._replace(headers=headers).message(request.method))


def redirected(request: HttpRequest, reply: Reply) -> HttpRequest:
    parts, server, method = _Parts.of(request), request.server, request.method
    try:
        here = url_of(request)
        there = urljoin(here, reply.headers["location"])
        old, new = urlsplit(here), urlsplit(there)
        if new.scheme not in ("http", "https") or not new.hostname or not new.hostname.isascii():
            raise ValueError(there)
        if (new.hostname, port_of(there), new.scheme) != (old.hostname, port_of(here), old.scheme):
            is_same_host = new.hostname == old.hostname
            host = server.host if is_same_host else new.hostname
            server = Server(host, port_of(there), uses_tls(there), server.ca)
            kept = parts.without("host") if is_same_host and server.tls else parts.without(*_FOR_ONE_ORIGIN)
            parts = parts._replace(headers={"Host": new.netloc.rpartition("@")[2]} | kept)
        parts = parts._replace(target=target_in(there))
    except ValueError as error:
        raise Failure("redirected to what is not an http or https URL") from error
    if (reply.status == 303 and method != "HEAD") or (reply.status in (301, 302) and method == "POST"):
        method, parts = "GET", parts._replace(headers=parts.without(*_OF_A_BODY), body=b"")
    return HttpRequest(server, method, parts.message(method), request.reading)
