import typer

from testbed.cli.console import say
from testbed.errors import ExitCode

_NEEDED_BY_EVERY_RUN = ("rig", "links", "pause")


def doctor() -> None:
    """Say what this host can enforce, by trying each thing, and how to mend the rest. Paste it into a bug."""
    from testbed.controller.diagnosis import diagnose

    can_run, failures = True, dict[str, str]()
    for check in diagnose():
        first = check.name if check.ok else failures.setdefault(check.detail, check.name)
        detail = check.detail if first == check.name else f"it needs {first}"
        say(f"{'ok' if check.ok else 'NO':3}{check.name:10}{detail}")
        if check.remedy:
            say(f"{'':13}To mend it, {check.remedy}.")
        can_run &= check.ok or check.name not in _NEEDED_BY_EVERY_RUN
    if not can_run:
        raise typer.Exit(ExitCode.BROKEN)
