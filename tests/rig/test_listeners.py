"""A service that listens where the network cannot reach it is told so."""

import socket
import sys
from ipaddress import ip_address

import pytest

from testbed.rig.network.listeners import listening_addresses
from tests.support.runs import needs_root, play

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


def has_ipv6():
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        return False
    return True


needs_ipv6 = pytest.mark.skipif(not has_ipv6(), reason="loopback has no IPv6 address")


@pytest.mark.parametrize(
    ("address", "family"),
    [("127.0.0.1", socket.AF_INET), pytest.param("::1", socket.AF_INET6, marks=needs_ipv6)],
)
def test_a_listener_is_listed_until_it_closes(address, family):
    with socket.create_server((address, 0), family=family) as listener:
        listed = (ip_address(address), listener.getsockname()[1])
        assert listed in listening_addresses()
    assert listed not in listening_addresses()


@needs_root
@needs_ipv6
def test_a_service_on_ipv6_alone_is_told_its_address(tmp_path):
    program = (
        "import socket, time; s = socket.create_server(('::', 81), family=socket.AF_INET6); time.sleep(60)"
    )
    service = {"command": [sys.executable, "-c", program], "ready": {"timeout": "3s"}}
    load = {"url": "http://app:81", "rate": "1/s"}
    (end,) = play(tmp_path, {"services": {"app": service}, "load": load, "duration": "1s"}).events("end")
    assert "listens on [::]:81 (IPv6) only; have it listen on 0.0.0.0" in end["detail"]
