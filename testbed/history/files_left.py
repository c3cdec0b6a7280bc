"""Words for the files that a run left among the user's."""

import os
from pathlib import Path

_MOST_NAMED = 5


def describe_files_left(paths: list[str], scenario_folder: str) -> str:
    home = Path(os.path.realpath(scenario_folder))
    first = map(Path, paths[:_MOST_NAMED])
    names = ", ".join(str(path.relative_to(home) if path.is_relative_to(home) else path) for path in first)
    more = f" and {len(paths) - _MOST_NAMED:,} more" if len(paths) > _MOST_NAMED else ""
    return (
        f"the services left changes to {names}{more} in your folders, and the next run will start from them; "
        "`--discard-writes` leaves none"
    )
