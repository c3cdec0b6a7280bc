"""Has gRPC servers describe their methods before the load, so that no request pays for that on its link."""

from collections.abc import Callable
from contextlib import closing
from urllib.parse import urlsplit

from testbed.errors import InputError
from testbed.rig.child import Child
from testbed.rig.control import Control
from testbed.rig.load.workers import Origin, Workers, namespaces_of
from testbed.spec.urls import transport_of
from testbed.wire.load import Role, Saved, SavedValues, SendStep, SetupReport
from testbed.workload.workload import Workload

_LONGEST_WAIT = 180  # Longer than the step's own deadline.


def with_descriptors(
    workers: Workers,
    control: Control,
    workloads: list[Workload],
    saved: Saved,
    origin_for: Callable[[str], Origin],
) -> Saved:
    """Adds them to `saved`. Raises InputError, since having none is no fault of the system's."""
    undescribed = {
        step.url: (step, workload, origin_for(str(urlsplit(step.url).hostname)))
        for workload in workloads
        for step in workload.load.as_steps()
        if transport_of(step.url) == "grpc" and step.proto is None
    }
    if not undescribed:
        return saved
    described: SavedValues = {}
    namespaces = namespaces_of(origin for *_, origin in undescribed.values())
    process = workers.fork(control, Role.SETUP, namespaces)
    with closing(Child[SendStep, SetupReport](control, "reflection client", process)) as client:
        for step, workload, origin in undescribed.values():
            client.send(
                SendStep(
                    step=step.model_dump_json(),
                    title=workload.name,
                    id="reflection",
                    saved=saved.get(workload.site, {}),
                    site=origin.as_site(namespaces),
                    describe_for=next(iter(workload.rows.values()), {}),
                )
            )
            report = client.receive(_LONGEST_WAIT)
            if report["type"] == "step_failed":
                raise InputError(f"load {workload.name!r}: {step.url}: {report['why']}")
            described |= report["saved"] if report["type"] == "step_sent" else {}
    return {workload.site: saved.get(workload.site, {}) | described for workload in workloads}
