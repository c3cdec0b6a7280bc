"""The way from this machine's loopback to that of an engine's host, with a plain process for its far end."""

import os
import socket
import struct
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress

import pytest

from testbed.controller.forwarding import Forwarding
from testbed.errors import InputError, RigError


@pytest.fixture(scope="module")
def forwarding():
    with closing(Forwarding([sys.executable])) as made:
        yield made


def connected(stack, forwarding):
    server = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
    server.settimeout(60)
    port = forwarding.open(0, server.getsockname()[1])
    near = stack.enter_context(socket.create_connection(("127.0.0.1", port), 60))
    far = stack.enter_context(server.accept()[0])
    far.settimeout(60)
    return near, far


@pytest.fixture
def pair(forwarding):
    with ExitStack() as stack:
        yield lambda: connected(stack, forwarding)


def all_from(connection):
    return b"".join(iter(lambda: connection.recv(2**20), b""))


def test_a_reply_follows_a_large_request_that_was_half_closed(pair):
    (near, far), request = pair(), os.urandom(12 * 2**20)
    with ThreadPoolExecutor(1) as thread:
        received = thread.submit(all_from, far)
        near.sendall(request)
        near.shutdown(socket.SHUT_WR)
        assert received.result(60) == request
    far.sendall(b"thanks")
    far.close()
    assert all_from(near) == b"thanks"


@pytest.mark.parametrize("who", [0, 1])
def test_a_reset_arrives_as_one(pair, who):
    ends = pair()
    ends[who].setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    ends[who].close()
    with pytest.raises(ConnectionResetError):
        ends[1 - who].recv(1)


def test_a_connection_that_is_not_read_stalls_only_its_own_sender(pair):
    (stuck, _), (near, far), sent = pair(), pair(), 0
    stuck.settimeout(0.2)
    with suppress(TimeoutError):
        while sent < 2**28:
            sent += stuck.send(bytes(2**20))
    assert sent < 2**27
    near.sendall(b"?")
    assert far.recv(1) == b"?"


def test_a_far_port_that_is_shut_resets_and_a_near_one_that_is_taken_is_named(forwarding):
    with socket.socket() as shut:
        shut.bind(("127.0.0.1", 0))
        port = forwarding.open(0, shut.getsockname()[1])
        with pytest.raises(ConnectionResetError), socket.create_connection(("127.0.0.1", port), 60) as near:
            near.recv(1)
    with pytest.raises(InputError, match=f"cannot listen on 127.0.0.1:{port}"):
        forwarding.open(port, 1)


def test_closing_ends_connections_and_frees_the_port():
    with ExitStack() as stack:
        with closing(Forwarding([sys.executable])) as own:
            near, _ = connected(stack, own)
            address = near.getpeername()
        with pytest.raises(ConnectionResetError):
            near.recv(1)
        with pytest.raises(ConnectionRefusedError):
            socket.create_connection(address, 60)


def test_a_far_end_that_does_not_start_is_quoted():
    failing = Forwarding([sys.executable, "-S", "-c", "raise SystemExit('no such image')"])
    with closing(failing), pytest.raises(RigError, match="no such image"):
        failing.open(0, 1)
