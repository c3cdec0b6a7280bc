"""The device's calls to the reader."""

import json
import socket
import threading
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import closing, suppress
from dataclasses import asdict
from http.client import HTTPConnection, HTTPException
from urllib.parse import urlsplit

from clinic_rag.retrieval import Hit


class ReaderError(Exception):
    """The reader gave no usable answer."""


class ReaderClient:
    """Each call has its own connection: a kept-alive one sits in TCP's backoff long after an outage."""

    def __init__(self, url: str) -> None:
        parts = urlsplit(url)
        if parts.scheme != "http" or not parts.hostname:
            raise ValueError(f"the reader's URL must look like http://reader:8000, not {url!r}")
        self._address = parts.hostname, parts.port or 80
        self._path = f"{parts.path.rstrip('/')}/read"

    def read(self, question: str, hits: Sequence[Hit]) -> str:
        """Wait for as long as it takes."""
        return self._exchange(HTTPConnection(*self._address, timeout=None), question, hits)

    def read_within(self, timeout: float, question: str, hits: Sequence[Hit]) -> str:
        """A socket's timeout restarts at each read and misses the name lookup, so wait on a thread."""
        connection = HTTPConnection(*self._address, timeout=timeout)
        answer: Future[str] = Future()
        given_up = threading.Event()

        def call() -> None:
            try:
                answer.set_result(self._exchange(connection, question, hits, given_up))
            except ReaderError as error:
                answer.set_exception(error)

        threading.Thread(target=call, daemon=True).start()
        try:
            return answer.result(timeout)
        except TimeoutError:
            given_up.set()
            if abandoned := connection.sock:
                with suppress(OSError):
                    abandoned.shutdown(socket.SHUT_RDWR)
            raise ReaderError(f"no answer from the reader within {timeout:g} s") from None

    def _exchange(
        self,
        connection: HTTPConnection,
        question: str,
        hits: Sequence[Hit],
        given_up: threading.Event | None = None,
    ) -> str:
        body = json.dumps({"question": question, "passages": [asdict(hit) for hit in hits]}).encode()
        try:
            with closing(connection):
                connection.connect()
                if given_up and given_up.is_set():  # A lookup cannot be interrupted, and may end much later.
                    raise ReaderError("nobody is waiting for the answer any more")
                connection.request("POST", self._path, body, {"Content-Type": "application/json"})
                with connection.getresponse() as response:
                    if response.status != 200:
                        raise ReaderError(f"the reader replied {response.status}")
                    reply = json.load(response)
        except (OSError, HTTPException, ValueError) as error:
            raise ReaderError(f"the call to the reader failed: {error}") from error
        match reply:
            case {"answer": str(answer)} if answer:
                return answer
        raise ReaderError("the reader's reply holds no answer")
