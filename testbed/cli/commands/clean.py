from testbed.cli.console import say


def clean() -> None:
    """Remove what dead runs left behind. Runs that are still going are left alone."""
    from testbed.controller.launcher import ask_rig
    from testbed.rig.owner import new_run_id
    from testbed.wire.orders import Clean

    removed = ask_rig(Clean(), new_run_id()).things
    say("\n".join(f"Removed {thing}" for thing in removed) or "Nothing was left behind.")
