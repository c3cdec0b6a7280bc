"""`setup`: requests that make the system ready for its load, over perfect links and off the record."""

from collections.abc import Callable, Iterable
from contextlib import closing
from urllib.parse import urlsplit

from testbed.errors import StartError
from testbed.rig.child import Child
from testbed.rig.control import Control
from testbed.rig.load.workers import Origin, Workers, namespaces_of
from testbed.spec.quantities import LONGEST_TIME
from testbed.spec.requests import SetupStep
from testbed.wire.load import Role, Saved, SendStep, SetupReport

_GRACE = 60
_UNDER_QEMU = 20  # How many times longer a step may take.


def run_setup(
    workers: Workers,
    control: Control,
    steps: list[SetupStep],
    sites: Iterable[str],
    sites_named: Callable[[str], list[str]],
    origin_for: Callable[[str, str], Origin],
    *,
    emulated: bool,
) -> Saved:
    """Gives what the steps saved, which is never written down. Raises StartError if one fails.

    `origin_for` takes the host name in a step's URL, and the site that sends it.
    """
    saved: Saved = {site: {} for site in sites}
    if not steps:
        return saved
    senders = [
        {site: origin_for(str(urlsplit(step.url).hostname), site) for site in sites_named(str(step.site))}
        for step in steps
    ]
    namespaces = namespaces_of(origin for origins in senders for origin in origins.values())
    process = workers.fork(control, Role.SETUP, namespaces)
    with closing(Child[SendStep, SetupReport](control, "setup client", process)) as client:
        for index, step in enumerate(map(_with_time_for_qemu, steps) if emulated else steps):
            are_copies = len(senders[index]) > 1
            for site, origin in senders[index].items():
                client.send(
                    SendStep(
                        step=step.model_dump_json(),
                        title=step.title(index),
                        id=f"setup-{site}-{index + 1}",
                        saved=saved[site],
                        site=origin.as_site(namespaces),
                    )
                )
                report = client.receive(step.deadline + _GRACE)
                while report["type"] == "row_sent":
                    report = client.receive(step.deadline + _GRACE)
                if report["type"] == "step_failed":
                    where = f" on {site}" if are_copies else ""
                    raise StartError(f"setup {step.title(index)} failed{where}: {report['why']}")
                for user in [site] if are_copies else saved:
                    saved[user] |= report["saved"]
    return saved


def _with_time_for_qemu(step: SetupStep) -> SetupStep:
    retry = step.retry and step.retry.model_copy(update={"timeout": None})
    return step.model_copy(
        update={"deadline": min(step.deadline * _UNDER_QEMU, LONGEST_TIME), "retry": retry}
    )
