import typer

from testbed.cli.console import say
from testbed.errors import ExitCode, RigError

_NEEDED_BY_EVERY_RUN = ("rig", "links", "pause")


def doctor() -> None:
    """Say what this host can enforce, by trying each thing, and how to mend the rest."""
    from testbed.controller.launcher import ask_rig
    from testbed.rig.engine import connect
    from testbed.rig.owner import new_run_id
    from testbed.wire.orders import Check, Doctor

    checks = []
    try:
        engine = connect().info()
        detail = f"Docker {engine['ServerVersion']}, with the {engine['CgroupDriver']} cgroup driver"
        checks.append(Check(name="docker", ok=True, detail=detail))
    except RigError as error:
        checks.append(Check(name="docker", ok=False, detail=str(error)))
    try:
        checks += ask_rig(Doctor(), new_run_id()).checks
    except RigError as error:
        checks.append(Check(name="rig", ok=False, detail=str(error)))
    for check in checks:
        say(f"{'ok' if check.ok else 'NO':3}{check.name:10}{check.detail}")
        if check.remedy:
            say(f"{'':13}To mend it, {check.remedy}.")
    if any(not check.ok and check.name in _NEEDED_BY_EVERY_RUN for check in checks):
        raise typer.Exit(ExitCode.BROKEN)
