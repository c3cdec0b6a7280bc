"""`dns`: a site's lookups of names beyond it fail. Its own services' names are local, and still work."""

from collections.abc import Iterator
from contextlib import contextmanager

from testbed.faults.dns import Dns
from testbed.rig.faults.injection import Injection
from testbed.rig.network.resolver import Failure


@contextmanager
def apply(injection: Injection, spec: Dns) -> Iterator[None]:
    stage = injection.stage
    failure = Failure(
        stage.system.sites_named(spec.site), "unanswered" if spec.mode == "timeout" else spec.mode
    )
    stage.network.resolver.failures.append(failure)
    yield
    stage.network.resolver.failures.remove(failure)
    injection.touched["lookups"] = failure.lookups
