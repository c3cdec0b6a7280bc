"""What the packet engine carries and how much it adds to a round trip, beside a bare TUN loop. Needs root."""

import multiprocessing
import os
import select
import socket
import sys
import time
from contextlib import suppress
from pathlib import Path
from statistics import median

sys.path.insert(0, str(Path(__file__).parents[1]))

from testbed.rig.network.packet_links import open_tun
from tests.support.flows import Datagrams
from tests.support.wires import Wire

SHAPED = {"down": "10Gbit", "up": "10Gbit", "rtt": "20ms", "loss": "1%"}
ROUNDS, SECONDS = 5, 1.5
LEAST_SHARE, MOST_ADDED = 0.5, 0.001
FORK = multiprocessing.get_context("fork")
_UDP_SEGMENT, _SEGMENTS, _PAYLOAD = 103, 40, 1472


def forward(near, far):
    while True:
        for source in select.select([near, far], [], [])[0]:
            target = far if source == near else near
            with suppress(BlockingIOError):
                for _ in range(64):
                    os.write(target, os.read(source, 2048))


def bare_wire():
    """The same namespaces, routed around the engine through a loop that only reads and writes."""
    wire, devices = Wire({}), []
    for site in ("device", "cloud"):
        router = wire.fabric.routers[site]
        with router.netlink() as route:
            route.link("set", index=route.link_lookup(ifname="tun0")[0], state="down")
        devices.append(open_tun(router, "bare"))
        wire.callback(os.close, devices[-1])
        wire.fabric.route_over("uplink", site, "bare")
    loop = FORK.Process(target=forward, args=devices)
    loop.start()
    os.setpriority(os.PRIO_PROCESS, loop.pid, -20)
    wire.callback(loop.kill)
    return wire


def packets_a_second(wire):
    """Under a flood of full-size datagrams, counted as they reach the far host."""

    def received():
        with wire.far.namespace.netlink() as route:
            return route.link("get", ifname="eth0")[0].get_attr("IFLA_STATS64")[
                "rx_packets"
            ], time.monotonic()

    def flood():
        while True:
            sender.send(bytes(_SEGMENTS * _PAYLOAD))

    sender, sink = (wire.socket(host, socket.SOCK_DGRAM) for host in wire.hosts("up"))
    sender.setsockopt(socket.SOL_UDP, _UDP_SEGMENT, _PAYLOAD)  # Or the sender would be the slowest part.
    sender.connect(sink.getsockname())
    flooding = FORK.Process(target=flood)
    flooding.start()
    try:
        time.sleep(0.3)
        before, start = received()
        time.sleep(SECONDS)
        after, end = received()
    finally:
        flooding.kill()
    time.sleep(0.3)
    return (after - before) / (end - start)


def round_trip(wire):
    """The two directions' median delays, at 100 packets a second."""
    flows = [Datagrams(wire, direction) for direction in ("up", "down")]
    for flow in flows:
        flow.send(300, spacing=0.01)
    time.sleep(0.1)
    return sum(median(arrival.delay for arrival in flow.arrived()) for flow in flows)


def main():
    with bare_wire() as bare, Wire(SHAPED) as shaped:
        added = round_trip(bare), round_trip(shaped) - 0.02
        rounds = [(packets_a_second(bare), packets_a_second(shaped)) for _ in range(ROUNDS)]
    print(f"{'':16}{'packets/s':>12}{'Mbit/s':>10}{'added to a round trip':>25}")
    for name, rates, extra in zip(
        ("bare TUN loop", "packet engine"), zip(*rounds, strict=True), added, strict=True
    ):
        print(f"{name:16}{median(rates):12,.0f}{median(rates) * 12e-3:10,.0f}{extra * 1000:22.2f} ms")
    share = median(engine / loop for loop, engine in rounds)
    print(
        f"the engine carries {share:.0%} of the bare loop; targets: {LEAST_SHARE:.0%}, and under 1 ms added"
    )
    return share < LEAST_SHARE or added[1] >= MOST_ADDED


if __name__ == "__main__":
    sys.exit(main())
