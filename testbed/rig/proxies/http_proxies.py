"""The rig's side of the HTTP proxy: one process stands before every service, and takes one order for all."""

import os
from collections.abc import Sequence
from contextlib import ExitStack
from functools import cached_property
from itertools import count

from testbed.rig.child import Child, start_module
from testbed.rig.control import Control
from testbed.rig.network.namespace import Namespace
from testbed.wire.proxies import Address, HttpEffect, Https, ProxyOrder, Touched


def path_of(namespace: Namespace) -> str:
    """By which another process opens it."""
    return f"/proc/{os.getpid()}/fd/{namespace.descriptor}"


class HttpProxies(ExitStack):
    def __init__(self, control: Control, descriptors: Sequence[int] = ()) -> None:
        super().__init__()
        self._control, self._descriptors = control, descriptors
        self._numbers = count()

    @cached_property
    def _process(self) -> Child[ProxyOrder, Touched]:
        process = start_module("testbed.rig.proxies.http_proxy", descriptors=self._descriptors)
        child = Child[ProxyOrder, Touched](self._control, "HTTP proxy", process, priority=-10)
        self.callback(child.close)
        return child

    def add(
        self, namespace: Namespace | None, listen: Address, upstream: Address, https: Https | None = None
    ) -> int:
        """The new proxy's number. It listens and connects in `namespace`, or else in the rig's own."""
        path = None if namespace is None else path_of(namespace)
        number = next(self._numbers)
        self._process.ask(
            {
                "do": "add",
                "proxy": number,
                "namespace": path,
                "listen": listen,
                "upstream": upstream,
                "https": https,
            }
        )
        return number

    def begin(self, proxies: list[int], fault: int, effect: HttpEffect, implied: Sequence[int] = ()) -> None:
        self._process.ask(
            {"do": "begin", "proxies": proxies, "fault": fault, "effect": effect, "implied": list(implied)}
        )

    def end(self, fault: int) -> Touched:
        """What it touched, in all its proxies."""
        return self._process.ask({"do": "end", "fault": fault})
