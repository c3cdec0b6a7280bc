import gzip
import zlib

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


FORGIVEN = {
    "line feeds alone": b"HTTP/1.1 200 OK\nContent-Length: 4\n\nfine",
    "a line feed after a chunk": CHUNKED + b"4\r\nfine\n0\r\n\r\n",
    "a space after a size": CHUNKED + b"4 \r\nfine\r\n0\r\n\r\n",
    "a folded header": OK + b"Link: one,\r\n\ttwo\r\nContent-Length: 4\r\n\r\nfine",
    "a length twice": OK + b"Content-Length: 4\r\ncontent-length: 4\r\n\r\nfine and more",
    "a list of lengths": OK + b"Content-Length: 4, 4\r\n\r\nfine and more",
    "a length and chunks": OK + b"Content-Length: 2\r\n" + CHUNKED[len(OK) :] + b"4\r\nfine\r\n0\r\n\r\n",
    "chunked twice": CHUNKED[:-2] + CHUNKED[len(OK) :] + b"4\r\nfine\r\n0\r\n\r\n",
    "identity": OK + b"Transfer-Encoding: identity\r\nContent-Length: 4\r\n\r\nfine",
    "odd names": OK + b"Model Name: a\r\nno colon\r\nContent-Length : 4\r\n\r\nfine and more",
    "a control character": OK + b"X-Log: \x1b[0m\r\n\r\nfine",
    "after a hint": b"HTTP/1.1 103 Hints\r\nA b: c\r\n\r\n" + OK + b"\r\nfine",
    "deflate": OK + b"Content-Encoding: deflate\r\n\r\n" + zlib.compress(b"fine"),
    "bare deflate": OK + b"Content-Encoding: deflate\r\n\r\n" + zlib.compress(b"fine", wbits=-15),
    "two codings": OK + b"Content-Encoding: deflate, GZIP\r\n\r\n" + gzip.compress(zlib.compress(b"fine")),
    "padded gzip": GZIP + gzip.compress(b"fine") + b"\r\n\0",
}


@pytest.mark.parametrize("step", [1, 4096])
@pytest.mark.parametrize("name", FORGIVEN)
def test_what_curl_or_a_browser_forgives(name, step):
    reply = parse(FORGIVEN[name], step=step)
    assert (reply.status, reply.body) == (200, "fine")


def test_what_only_the_generator_cannot_read_is_its_own_fault():
    for data in (CHUNKED + b"4\nfine\n0\n\n", OK + b"Content-Encoding: br\r\n\r\nfine"):
        with pytest.raises(Failure) as raised:
            parse(data)
        assert raised.value.generator_fault


def test_tidied_headers_are_kept():
    assert parse(FORGIVEN["a folded header"]).headers["link"].split() == ["one,", "two"]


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
        (OK + b"Content-Length: 1\r\nContent-Length: 2\r\n\r\nab", "not a valid HTTP reply"),
        (OK + b"Content-Length: 9\r\nContent-Length: 9\r\n\r\nab", "cut short"),
        (OK + b"A b: " + b"x" * 200_000, "headers too long"),
    ],
    ids=range(11),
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
