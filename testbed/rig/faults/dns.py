"""`dns`: a site's lookups of names beyond it fail. Its own services' names are local, and still work."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from testbed.faults.dns import Dns
from testbed.faults.occurrence import Fault
from testbed.rig.network.resolver import Failure
from testbed.rig.stage import Stage


@contextmanager
def fail_lookups(stage: Stage, fault: Fault, spec: Dns, touched: Counter[str]) -> Iterator[None]:
    failure = Failure(stage.condition.sites_named(spec.site), spec.mode)
    stage.resolver.failures.append(failure)
    yield
    stage.resolver.failures.remove(failure)
    touched["lookups"] = failure.lookups
