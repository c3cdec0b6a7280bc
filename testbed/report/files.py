"""Writes a result, and every report of it, into its run folder."""

import json
import logging
import shlex
from collections.abc import Callable
from contextlib import suppress

from testbed.errors import RigError
from testbed.report.card.page import card_html, oversight_markdown
from testbed.report.junit import junit_xml
from testbed.report.run_page.page import report_html
from testbed.report.saved_run import SavedRun
from testbed.report.summary import summary_markdown
from testbed.scoring.run import ScoredRun
from testbed.spec.profile import profile_schema

Writers = dict[str, Callable[[SavedRun], str]]

CARD_FILES: Writers = {
    "profile.json": lambda run: run.result.profile.model_dump_json(indent=2) + "\n",
    "profile.schema.json": lambda _: json.dumps(profile_schema(), indent=2) + "\n",
    "card.html": card_html,
    "oversight.md": oversight_markdown,
}
_ALL_FILES: Writers = {
    "result.json": lambda run: run.result.model_dump_json(indent=1) + "\n",
    **CARD_FILES,
    "junit.xml": junit_xml,
    "summary.md": summary_markdown,
    "report.html": report_html,
}


def write_reports(scored: ScoredRun, writers: Writers = _ALL_FILES) -> None:
    """A run may have taken hours, so a file that fails costs no other. The error comes after the last."""
    folder, run = scored.folder, SavedRun.of(scored)
    failures = []
    for name, write in writers.items():
        try:
            folder.write(name, write(run))
            continue
        except RigError as error:
            failures.append(str(error))
        except Exception:
            logging.getLogger(__name__).exception("%s was not written", name)
            failures.append(
                f"cannot write {folder.path / name}: this is a bug in testbed, not in your system"
            )
        with suppress(OSError):  # An older one would be taken for this result's.
            (folder.path / name).unlink()
    if failures:
        again = f"testbed score {shlex.quote(str(folder.path))}"
        raise RigError("\n".join([*failures, f"The verdict is {run.result.verdict}. To try again: {again}"]))
