from testbed.cli.console import say


def clean() -> None:
    """Remove what dead runs left behind. Runs that are still going are left alone."""
    from testbed.controller.launcher import ask_rig
    from testbed.rig.owner import new_run_id

    removed = ask_rig("clean", new_run_id())["removed"]
    say("\n".join(f"Removed {thing}" for thing in removed) or "Nothing was left behind.")
