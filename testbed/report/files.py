"""Writes a result, and every report of it, into its run folder."""

import json
import logging
from collections.abc import Callable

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
_ALL_FILES: Writers = CARD_FILES | {
    "junit.xml": junit_xml,
    "summary.md": summary_markdown,
    "report.html": report_html,
}


def write_reports(scored: ScoredRun) -> None:
    folder, run = scored.folder, SavedRun.of(scored)
    folder.write("result.json", run.result.model_dump_json(indent=1) + "\n")
    for name, write in _ALL_FILES.items():
        try:
            content = write(run)
        except Exception:
            # A run may have taken hours. One page that cannot be drawn must not cost it its verdict.
            logging.getLogger(__name__).exception("%s was not written; this is a bug in testbed", name)
            (folder.path / name).unlink(missing_ok=True)
        else:
            folder.write(name, content)
