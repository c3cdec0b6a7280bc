"""`setup`: requests that make the system ready for its load, over perfect links and off the record."""

from contextlib import closing
from typing import Any
from urllib.parse import urlsplit

from testbed.errors import StartError
from testbed.rig.child import Child, start_module
from testbed.rig.stage import Stage
from testbed.spec.quantities import LONGEST_TIME
from testbed.spec.requests import SetupStep

Saved = dict[str, dict[str, Any]]  # By site.

_GRACE = 60
_UNDER_QEMU = 20  # How many times longer a step may take.


def run_setup(stage: Stage) -> Saved:
    """Gives what the steps saved, which is never written down. Raises StartError if one fails."""
    stage.links.shape(shaped=False)
    hosts = [*stage.service_hosts.values(), *stage.load_hosts.values()]
    descriptors = [host.namespace.descriptor for host in hosts]
    process = start_module("testbed.drivers.setup_worker", descriptors=descriptors)
    with closing(Child[Any, Any](stage.control, "setup client", process)) as child:
        saved = _send_steps(stage, child)
    stage.links.shape(shaped=True)
    return saved


def _send_steps(stage: Stage, child: Child[Any, Any]) -> Saved:
    condition = stage.condition
    saved: Saved = {site: {} for site in condition.sites}
    for index, step in enumerate(_with_time_for_qemu(step, stage) for step in condition.setup):
        sites = condition.sites_named(str(step.site))
        for site in sites:
            name = urlsplit(step.url).hostname
            service = stage.resolver.find(str(name), site)
            assert service is not None
            namespace = stage.load_hosts.get(site, service).namespace.descriptor
            child.send(
                {
                    "step": step.model_dump(mode="json"),
                    "title": step.title(index),
                    "id": f"setup-{site}-{index + 1}",
                    "saved": saved[site],
                    "site": {"hosts": {name: service.address}, "resolver": None, "namespace": namespace},
                }
            )
            while not (reply := child.receive(step.deadline + _GRACE)):
                pass
            if "failed" in reply:
                where = f" on {site}" if len(sites) > 1 else ""
                raise StartError(f"setup {step.title(index)} failed{where}: {reply['failed']}")
            for user in [site] if len(sites) > 1 else saved:
                saved[user] |= reply["saved"]
    return saved


def _with_time_for_qemu(step: SetupStep, stage: Stage) -> SetupStep:
    if not any(image.emulated for image in stage.job.images.values()):
        return step
    retry = step.retry and step.retry.model_copy(update={"timeout": None})
    return step.model_copy(
        update={"deadline": min(step.deadline * _UNDER_QEMU, LONGEST_TIME), "retry": retry}
    )
