"""What one simulated user's client remembers, and the redirects that it follows."""

from collections.abc import Callable
from contextlib import suppress
from time import monotonic

from testbed.drivers.cookies import Jar
from testbed.drivers.driver import Driver, Reply, Request, StreamSoFar
from testbed.drivers.stopwatch import Stopwatch
from testbed.history.requests import Redirect, redirect_to
from testbed.workload.failures import Failure

REDIRECTS = frozenset((301, 302, 303, 307, 308))
MOST_REDIRECTS = 20  # As in browsers.
_MOST_TIMED = 50


class Session:
    __slots__ = ("_jar", "_keeps_cookies", "_unread", "passed", "redirects", "timed")

    def __init__(self, keeps_cookies: bool = True) -> None:
        self._keeps_cookies = keeps_cookies
        self._jar: Jar | None = None
        # The jar is slow, and most users never send again, so the latest cookies wait here.
        self._unread: Callable[[Jar], None] | None = None
        self.passed: tuple[Reply, ...] = ()  # The redirects that the latest attempt followed.
        self.redirects: tuple[Redirect, ...] = ()  # Those of all attempts.
        self.timed: list[Stopwatch] = []

    def read_cookies(self) -> None:
        """Call it before any wait, since a cookie's age counts from now."""
        if self._unread is not None:
            self._jar = self._jar or Jar()
            with suppress(ValueError):  # A `Host` header that no URL can hold.
                self._unread(self._jar)
            self._unread = None

    def send(
        self,
        driver: Driver[Request],
        request: Request,
        on_stream: Callable[[StreamSoFar], None],
        follows: Callable[[Reply], bool],
    ) -> Reply:
        self.passed = ()
        while True:
            try:
                reply = self._send_once(driver, request, on_stream)
            except Failure as failure:
                if not self.passed:
                    raise
                raise Failure(f"{failure}, after a redirect", failure.generator_fault) from failure
            if reply.status not in REDIRECTS or "location" not in reply.headers or not follows(reply):
                return reply
            if (onward := driver.redirected(request, reply)) is None:
                return reply
            if len(self.passed) == MOST_REDIRECTS:
                raise Failure("too many redirects")
            request, self.passed = onward, (*self.passed, reply)
            if (hop := redirect_to(reply.status, reply.headers["location"])) not in self.redirects:
                self.redirects = (*self.redirects[-MOST_REDIRECTS:], hop)

    def _send_once(
        self, driver: Driver[Request], request: Request, on_stream: Callable[[StreamSoFar], None]
    ) -> Reply:
        if self._unread is not None:
            self.read_cookies()
        sent = request
        if self._jar is not None and (url := driver.url_of(request)):
            with suppress(ValueError):
                if cookies := self._jar.cookies_for(url):
                    sent = driver.with_cookies(request, cookies)
        watch = Stopwatch()
        self.timed[_MOST_TIMED:] = [watch]
        try:
            reply = driver.send(sent, on_stream, watch)
        except Failure:
            watch.ending = "failed"
            raise
        finally:
            watch.end = monotonic()
        watch.ending, watch.end = reply.status, reply.whole_at or watch.end
        if reply.cookies and self._keeps_cookies:
            self._unread = lambda jar: jar.keep(driver.url_of(request), reply.cookies or [])
        if "location" in reply.headers or "operation-location" in reply.headers:
            reply.url = driver.url_of(request)
        return reply
