"""Writes a result into its run folder."""

from testbed.history.folder import RunFolder
from testbed.scoring.result import Result


def write_reports(folder: RunFolder, result: Result) -> None:
    folder.write("result.json", result.model_dump_json(indent=1) + "\n")
    folder.write("profile.json", result.profile.model_dump_json(indent=2) + "\n")
