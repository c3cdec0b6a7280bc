"""Sends connections for one port of a host to another port, at the same address.

It is done inside the host, with nftables, so it also catches a caller in the server's own container. Faults'
proxies and the record of calls stand outside it, and see nothing but a slower server.
"""

import socket
import sys
from typing import Any

from pyroute2.nftables.expressions import genex
from pyroute2.nftables.main import NFTables

from testbed.rig.network.namespace import Namespace
from testbed.wire.language import UNDIVERTED

_DESTINATION_NAT, _ITS_PRIORITY = 1, -100
_MARK, _OUTGOING_INTERFACE, _PROTOCOL = 3, 5, 16
_EQUAL, _UNEQUAL = 0, 1
_TRANSPORT_HEADER, _LOOPBACK = 2, 1


def _value(data: bytes) -> dict[str, Any]:
    return {"attrs": [("NFTA_DATA_VALUE", data)]}


def _compared(load: Any, operator: int, data: bytes) -> list[Any]:
    return [load, genex("cmp", {"sreg": 1, "op": operator, "data": _value(data)})]


def _meta(key: int, operator: int, number: int, size: int = 4) -> list[Any]:
    return _compared(genex("meta", {"dreg": 1, "key": key}), operator, number.to_bytes(size, sys.byteorder))


def divert(namespace: Namespace, port: int, to: int) -> None:
    """It lasts as long as the namespace. Sockets marked `UNDIVERTED` still reach `port`."""
    its_port = genex("payload", {"dreg": 1, "base": _TRANSPORT_HEADER, "offset": 2, "len": 2})
    is_for_it = [
        _meta(_PROTOCOL, _EQUAL, socket.IPPROTO_TCP, 1),
        _compared(its_port, _EQUAL, port.to_bytes(2)),
    ]
    is_local = [_meta(_OUTGOING_INTERFACE, _EQUAL, _LOOPBACK), _meta(_MARK, _UNEQUAL, UNDIVERTED)]
    for family in (socket.AF_INET, socket.AF_INET6) if _has_ipv6(namespace) else (socket.AF_INET,):
        change = [
            genex("immediate", {"dreg": 1, "data": _value(to.to_bytes(2))}),
            genex("nat", {"type": _DESTINATION_NAT, "family": int(family), "reg_proto_min": 1}),
        ]
        with namespace.entered(), NFTables(nfgen_family=int(family)) as tables:
            table = f"testbed{port}"
            tables.table("add", name=table)
            for hook, matches in (("prerouting", is_for_it), ("output", is_for_it + is_local)):
                tables.chain("add", table=table, name=hook, hook=hook, type="nat", priority=_ITS_PRIORITY)
                tables.rule("add", table=table, chain=hook, expressions=[*matches, change])


def _has_ipv6(namespace: Namespace) -> bool:
    return bool(namespace.settings(["ipv6.conf.lo.disable_ipv6"]))
