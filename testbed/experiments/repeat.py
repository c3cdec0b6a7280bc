"""Plays one scenario several times, each with its own seed."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from testbed.controller.session import Observer, run_plan
from testbed.errors import ExitCode, require_unused
from testbed.experiments.comparing.repeats import Repeats, overall, summarise
from testbed.experiments.host_lock import host_lock
from testbed.experiments.series import series_folder
from testbed.history.folder import RunFolder
from testbed.plan import Plan
from testbed.scoring.result import Result


def run_repeats(
    plans: Sequence[Plan],
    scenario: Path,
    out: Path | None,
    observer: Observer,
    *,
    discard_writes: bool = False,
) -> tuple[Path, Repeats, ExitCode]:
    """All start from the same files, since only the last may write to the user's."""
    require_unused(out, "a run")
    folder = series_folder(out, f"{plans[0].name[:40]}-repeat")
    played: list[tuple[str, Result]] = []
    codes: list[ExitCode] = []
    observer = replace(observer, interrupted=lambda: codes.append(ExitCode.INTERRUPTED))
    try:
        for number, plan in enumerate(plans, start=1):
            with host_lock(observer.say):
                observer.say(f"Run {number} of {len(plans)}, with seed {plan.seed}")
                discard = discard_writes or number < len(plans)
                run, result = run_plan(
                    plan, scenario, folder / f"seed-{plan.seed}", observer, discard_writes=discard
                )
            played.append((run.path.name, result))
            codes.append(result.exit_code)
            if result.status != "complete" or ExitCode.INTERRUPTED in codes:
                break
    except KeyboardInterrupt:
        codes.append(ExitCode.INTERRUPTED)
    finally:
        repeats = summarise(played, len(plans))
        if played:
            RunFolder(folder).write("repeat.json", repeats.model_dump_json(indent=1) + "\n")
        elif out is None:
            with suppress(OSError):
                folder.rmdir()
    return folder, repeats, overall(codes)
