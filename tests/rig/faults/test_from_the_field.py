"""A carrier's faults between real sockets, and a clock in real processes."""

import json
import socket
import time
from http.client import HTTPConnection
from urllib.request import ProxyHandler, build_opener

import pytest

from testbed import api
from tests.support.flows import Datagrams, serve
from tests.support.host import wait_until
from tests.support.runs import contained, local, needs_docker, needs_root, write_scenario
from tests.support.wires import Wire

pytestmark = needs_root
SILENCE = 0.3  # On a busy machine, it can only miss a bug.
DAY = 24 * 3600


def echo(connection):
    while data := connection.recv(2**16):
        connection.sendall(data)


def connected(wire, address):
    connection = wire.socket(wire.near)
    connection.connect(address)
    return connection


def is_echoed(connection, size=1, patience=60):
    connection.settimeout(patience)
    connection.sendall(bytes(size))
    try:
        return bool(connection.recv(size, socket.MSG_WAITALL))
    except TimeoutError:
        return False


def test_a_nat_strands_a_silent_connection_and_tells_nobody():
    with Wire({}, [{"fault": "nat", "idle": "100ms"}]) as wire:
        address = serve(wire, echo)
        with wire.fault(0):
            silent = connected(wire, address)
            assert wire.control.wait_for(lambda: wire.sample()["carrier"]["forgotten_connections"], 10)
        assert not is_echoed(silent, patience=SILENCE)
        assert is_echoed(connected(wire, address))


def test_in_a_black_hole_connections_open_and_large_messages_hang():
    with Wire({"mtu_black_hole": 1280}) as wire:
        connection = connected(wire, serve(wire, echo))
        assert is_echoed(connection, 1200)
        assert not is_echoed(connection, 1400, SILENCE)
        assert wire.control.wait_for(lambda: wire.sample()["up"]["dropped"].get("mtu"), 10)


def test_a_cap_lets_its_allowance_through_and_then_slows_the_link():
    with Wire({"data_cap": "1kB", "over_cap": "640kbit"}) as wire:
        assert wire.sample()["down"]["capacity"] is None
        assert len(Datagrams(wire).cross(12)) == 12
        assert wire.sample()["down"]["capacity"] == 640_000


def test_a_portal_answers_a_long_upload_to_any_address():
    with Wire({}, [{"fault": "portal"}]) as wire, wire.fault(0), wire.near.namespace.entered():
        connection = HTTPConnection(wire.far.address, 1234, timeout=60)
        connection.request("POST", "/transcribe", bytes(300_000))
        reply = connection.getresponse()
        assert (reply.status, reply.headers["Location"]) == (302, "http://198.18.0.1/portal/login")
        assert b"Sign in" in reply.read()


@pytest.mark.parametrize("run_as", [local, pytest.param(contained, marks=needs_docker)])
def test_a_device_boots_in_the_past_and_refuses_certificates_until_its_clock_is_set(tmp_path, run_as):
    scenario = {
        "services": {
            "app": run_as("dated.py"),
            "llm": local("answers.py", site="cloud", aliases=["api.llm.example"], ready={"port": 8000}),
        },
        "load": {"url": "http://app:8000/", "rate": "1/s"},
        "duration": "1s",
    }
    with api.up(write_scenario(tmp_path, scenario)) as system:

        def ask():
            try:
                with build_opener(ProxyHandler({})).open(system.url(), timeout=30) as reply:
                    return json.load(reply)
            except OSError:
                return None

        with system.fault("clock", behind="30d") as touched:
            with system.fault("power_cut"):
                pass
            wait_until(ask, 60)
            behind = ask()
        set_right = ask()
    assert behind["booted"] == pytest.approx(time.time() - 30 * DAY, abs=600)
    assert "certificate is not yet valid" in behind["call"] and behind["waited"] > 0.19
    assert (set_right["now"], set_right["call"]) == (pytest.approx(time.time(), abs=600), 200)
    assert touched["processes"] >= 2 and not touched["unreached_processes"]
