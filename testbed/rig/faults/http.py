"""`http`: refuses, delays, replaces, cuts or stalls a service's replies."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import cast

from testbed.errors import RigError
from testbed.faults.http import HttpFault
from testbed.faults.occurrence import Fault
from testbed.faults.proxied import Proxied
from testbed.rig.stage import Stage
from testbed.wire.proxies import HttpEffect


@contextmanager
def disturb_http(stage: Stage, fault: Fault, spec: HttpFault, touched: Counter[str]) -> Iterator[None]:
    proxies = [front.http for front in stage.fronts.of(spec)]
    effect = spec.model_dump(exclude={"fault", *Proxied.model_fields})
    stage.fronts.http.begin(
        proxies, fault.id, cast(HttpEffect, effect | {"seed": f"{stage.job.seed}/{fault.id}"})
    )
    yield
    touched.update(stage.fronts.http.end(fault.id))
    if unreadable := touched["unreadable_connections"]:
        raise RigError(
            f"{unreadable} of the connections to {spec.service}:{spec.port} were not plain HTTP/1, and "
            "passed untouched; for TLS or gRPC, use a `toxic` fault"
        )
