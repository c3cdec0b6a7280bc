"""What only the packet engine does, on real namespaces."""

import asyncio
import os
import ssl
import subprocess
import time

import aiohttp
import pytest
from aiohttp import web

from testbed.controller.trace_files import read_traces
from tests.support.flows import Datagrams, Downloads, serve
from tests.support.runs import needs_root
from tests.support.wires import Wire, link_condition

pytestmark = needs_root


def echo(connection):
    while data := connection.recv(2**16):
        connection.sendall(data)


def test_the_same_seed_loses_the_same_packets():
    def survivors(seed):
        with Wire({"loss": "20%", "burst": 3}, seed=seed) as wire:
            return [arrival.number for arrival in Datagrams(wire).cross(300)]

    assert survivors(1) == survivors(1) != survivors(2)


def test_reordered_packets_all_arrive():
    with Wire({"rtt": "400ms", "reorder": "20%"}) as wire:
        arrivals = Datagrams(wire).cross(100)
        numbers = [arrival.number for arrival in arrivals]
        assert numbers != sorted(numbers) == list(range(100))
        assert min(arrival.delay for arrival in arrivals) > 0.199
        assert 5 < wire.sample()["up"]["altered"]["reordered"] < 40


def test_reject_refuses_new_connections_resets_open_ones_and_tells_udp():
    with Wire({}, [{"fault": "outage", "mode": "reject"}]) as wire:
        address, already_open, flow = serve(wire, echo), wire.socket(wire.near), Datagrams(wire)
        already_open.connect(address)
        with wire.fault(0):
            with pytest.raises(ConnectionRefusedError):
                wire.socket(wire.near).connect(address)
            already_open.sendall(b"hello")
            with pytest.raises(ConnectionResetError):
                already_open.recv(10)
            flow.send(1)
            with pytest.raises(ConnectionRefusedError):
                flow.sender.recv(10)
        assert len(flow.cross(5)) == 5


def test_hold_keeps_a_queueful_and_delivers_it_afterwards():
    with Wire({"queue": "8 packets"}, [{"fault": "outage", "mode": "hold"}]) as wire:
        flow = Datagrams(wire)
        with wire.fault(0):
            flow.send(10)
            assert wire.control.wait_for(lambda: wire.sample()["up"]["dropped"] == {"queue": 2}, 10)
            assert not flow.arrived()
        assert [arrival.number for arrival in flow.settled()] == list(range(8))


def test_a_radio_delays_the_first_connection_and_not_the_next():
    with Wire({"radio": {"kind": "lte", "wake": "700ms"}}) as wire:
        downloads = Downloads(wire)
        assert downloads.get(500)[0] >= 0.7 > downloads.get(500)[1]
        assert wire.sample()["radio"]["waking"] == pytest.approx(0.7)


def test_a_trace_keeps_its_gap_and_its_round_trips(tmp_path):
    path = tmp_path / "log.csv"
    path.write_text("time_s,down_kbps,rtt_ms\n0,0,200\n0.8,1000,200\n30,1000,200\n")
    with Wire({"trace": {"down": str(path)}}) as wire:
        up, down, zero = Datagrams(wire, "up"), Datagrams(wire, "down"), time.time()
        wire.links.restart_traces(wire.control.now())
        down.send(5)
        assert min(arrival.delay for arrival in up.cross(5)) > 0.099
        assert min(arrival.arrived for arrival in down.settled()) - zero > 0.899


def test_a_trace_that_was_not_known_at_the_start(tmp_path):
    path = tmp_path / "log.csv"
    path.write_text("time_s,down_kbps\n0,123\n300,123\n")
    later = link_condition({}, [{"fault": "link", "trace": {"down": str(path)}}])
    with Wire({}) as wire:
        wire.links.add_traces(read_traces(later))
        (sample,) = wire.links.set_active(["uplink"], later.faults[0], True)
        assert sample["down"]["capacity"] == 123_000
        assert len(Datagrams(wire, "down").cross(3)) == 3


def test_a_websocket_over_tls_crosses_a_bad_link_unchanged(tmp_path):
    key = tmp_path / "key.pem"
    messages = [os.urandom(size) for size in (1, 1000, 100_000)]

    async def mirror(request):
        stream = web.WebSocketResponse()
        await stream.prepare(request)
        async for message in stream:
            await stream.send_bytes(message.data)
        return stream

    async def converse(listener):
        serving = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        serving.load_cert_chain(key)
        runner = web.ServerRunner(web.Server(mirror))
        await runner.setup()
        await web.SockSite(runner, listener, ssl_context=serving).start()
        url, trusting = "wss://{}:{}".format(*listener.getsockname()), ssl.create_default_context(cafile=key)
        async with aiohttp.ClientSession() as session, session.ws_connect(url, ssl=trusting) as stream:
            for message in messages:
                await stream.send_bytes(message)
            replies = [await stream.receive_bytes(timeout=60) for _ in messages]
        await runner.cleanup()
        return replies

    damage = dict.fromkeys(("loss", "reorder", "corrupt", "duplicate"), "2%")
    with Wire({"rtt": "10ms", "jitter": "2ms", "mtu": 1280} | damage) as wire:
        certify = ["openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=far"]
        certify += ["-addext", f"subjectAltName=IP:{wire.far.address}", "-keyout", key, "-out", key]
        subprocess.run(certify, check=True, capture_output=True, timeout=60)
        with wire.near.namespace.entered():
            assert asyncio.run(converse(wire.socket(wire.far))) == messages
        assert wire.sample()["down"]["delivered_bytes"] > 100_000
