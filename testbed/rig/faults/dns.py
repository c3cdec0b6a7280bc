"""`dns`: a site's lookups of names beyond it fail, or are slow. Its own services' names are local."""

from collections.abc import Iterator
from contextlib import contextmanager

from testbed.faults.dns import Dns
from testbed.history.names import LookupEnding
from testbed.rig.faults.injection import Injection
from testbed.rig.network.resolver import Failure

_ENDINGS: dict[str, LookupEnding | None] = {
    "timeout": "unanswered",
    "servfail": "servfail",
    "nxdomain": "nxdomain",
    "slow": None,
}


@contextmanager
def apply(injection: Injection, spec: Dns) -> Iterator[None]:
    stage = injection.stage
    failure = Failure(stage.system.sites_named(spec.site), _ENDINGS[spec.mode], spec.delay or 0)
    stage.network.resolver.failures.append(failure)
    yield
    stage.network.resolver.failures.remove(failure)
    injection.touched["lookups"] = failure.lookups
