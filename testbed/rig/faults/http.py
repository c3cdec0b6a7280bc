"""`http`: refuses, delays, replaces, cuts or stalls a service's replies."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import cast

from testbed.errors import RigError
from testbed.faults.http import HttpFault
from testbed.faults.proxied import Proxied
from testbed.rig.faults.injection import Injection
from testbed.wire.proxies import HttpEffect


@contextmanager
def apply(injection: Injection, spec: HttpFault) -> Iterator[None]:
    fronts, number = injection.stage.fronts, injection.fault.id
    effect = spec.model_dump(exclude={"fault", *Proxied.model_fields}) | {"body": spec.reply_body}
    system = injection.stage.system
    is_model = system.services[system.services_named(spec.service)[0]].builtin == "llm"
    effect["as_provider"] = is_model and spec.body is None and (spec.status or 0) >= 400
    seeded = cast(HttpEffect, effect | {"seed": f"{injection.stage.seed}/{number}"})
    before = fronts.before(spec)
    implied = [front.http for front in before if front.port != spec.port]
    fronts.http.begin([front.http for front in before], number, seeded, implied)
    yield
    injection.touched.update(fronts.http.end(number))
    if unreadable := injection.touched["unreadable_connections"]:
        raise RigError(
            f"{unreadable} of the connections to {spec.service}:{spec.port} were not plain HTTP/1, and "
            "passed untouched; for a service's own TLS, or gRPC, use a `toxic` fault"
        )
