import gzip

import pytest

from testbed.drivers.driver import LARGEST_BODY, Reply
from testbed.drivers.http.parser import ReplyParser
from testbed.drivers.retrying import wait_before_retry
from testbed.spec.requests import Retry
from testbed.workload.failures import Failure

OK = b"HTTP/1.1 200 OK\r\n"
GZIP = OK + b"Content-Encoding: gzip\r\n\r\n"
CHUNKED = OK + b"Transfer-Encoding: chunked\r\n\r\n"


def parse(data, method="GET", step=1):
    parser = ReplyParser(method)
    for piece in [*(data[i : i + step] for i in range(0, len(data), step)), b""]:
        if not parser.complete:
            parser.feed(piece)
    return parser.reply()


@pytest.mark.parametrize("step", [1, 4096])
@pytest.mark.parametrize(
    "data",
    [
        OK + b"Content-Length: 3\r\n\r\ns\xc3\xad and more",
        OK + b"Content-Type: text/plain; charset=ISO-8859-1\r\n\r\ns\xed",
        b"HTTP/1.1 100 Continue\r\n\r\n" + CHUNKED + b"2\r\ns\xc3\r\n1\r\n\xad\r\n0\r\n\r\n",
        GZIP + gzip.compress(b"s") + gzip.compress("í".encode()),
    ],
    ids=["length", "charset", "chunked", "gzip"],
)
def test_whole_replies(data, step):
    reply = parse(data, step=step)
    assert (reply.status, reply.body, reply.truncated) == (200, "sí", False)


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (b"", "closed without a reply"),
        (OK, "cut short"),
        (OK + b"Content-Length: 9\r\n\r\nabc", "cut short"),
        (CHUNKED + b"1\r\na\r\n", "cut short"),
        (GZIP + gzip.compress(b"abc")[:-4], "cut short"),
        (GZIP + b"plain", "not valid gzip"),
        (b"SSH-2.0\r\n", "not a valid HTTP reply"),
        (OK + b"X: " + b"x" * 200_000, "headers too long"),
    ],
    ids=range(8),
)
def test_broken_replies(data, reason):
    with pytest.raises(Failure, match=reason):
        parse(data, step=4096)


def test_head_has_no_body():
    assert parse(OK + b"Content-Length: 9\r\n\r\n", "HEAD").body == ""


@pytest.mark.parametrize("size", [LARGEST_BODY, LARGEST_BODY + 1, 20 * LARGEST_BODY])
def test_long_bodies_are_truncated(size):
    for data in (OK + b"\r\n" + b"x" * size, GZIP + gzip.compress(b"x" * size)):
        reply = parse(data, step=4096)
        assert (len(reply.body), reply.truncated) == (LARGEST_BODY, size > LARGEST_BODY)


@pytest.mark.parametrize(
    ("attempts", "result", "wait"),
    [
        (1, None, 1),
        (3, Failure("connection reset"), 4),
        (4, None, None),
        (1, Failure("no ports", generator_fault=True), None),
        (1, Reply(404, {}, "", False), None),
        (1, Reply(429, {"retry-after": "7"}, "", False), 7),
        (1, Reply(503, {"retry-after": "soon"}, "", False), 1),
        (1, Reply(503, {"retry-after": "Sun, 06 Nov 1994 08:49:37 GMT"}, "", False), 1),
    ],
)
def test_retry_policy(attempts, result, wait):
    assert wait_before_retry(Retry(attempts=4, backoff=1), attempts, result) == wait
