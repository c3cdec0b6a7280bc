"""Lets a locustfile's own gRPC channels find the run's services. grpcio has a resolver of its own, in C."""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import grpc

from testbed.drivers.network import Network
from testbed.workload.failures import Failure

# As grpcio takes it, or as a load's `url` gives it for the user's `host`.
_TARGET = re.compile(r"(?:dns:(?:///)?|(?:grpc|http)s?://)?(?!unix)([A-Za-z][\w.-]*)(:\d+)?/?")


def resolve_channels_with(network: Network) -> None:
    """A name is looked up when its channel is made. The server, and its certificate, still go by the name."""

    def resolving(make: Callable[..., Any], options_at: int) -> Callable[..., Any]:
        def make_channel(target: str, *arguments: Any, **keys: Any) -> Any:
            keys |= dict(
                zip(("credentials", "options", "compression")[1 - options_at :], arguments, strict=False)
            )
            if found := _TARGET.fullmatch(target):
                authority = target = found[1] + (found[2] or "")
                with suppress(Failure):  # Each call then fails, with grpcio's own words for it.
                    target = f"ipv4:{network.address(found[1].lower())}{found[2] or ':443'}"
                options = list(keys.get("options") or ())
                is_named = {"grpc.default_authority", "grpc.ssl_target_name_override"} & dict(options).keys()
                keys["options"] = options + ([] if is_named else [("grpc.default_authority", authority)])
            return make(target, **keys)

        return make_channel

    grpc.insecure_channel = resolving(grpc.insecure_channel, 0)
    grpc.secure_channel = resolving(grpc.secure_channel, 1)
