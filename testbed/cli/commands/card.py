from typing import Annotated

import typer

from testbed.cli.console import say
from testbed.cli.options import RunArgument


def card(
    run: RunArgument,
    pdf: Annotated[bool, typer.Option("--pdf", help="Also write card.pdf. Needs the `pdf` extra.")] = False,
) -> None:
    """Write a saved run's one-page benchmark card, its profile and its oversight document."""
    from testbed.history.folder import RunFolder
    from testbed.report.card.page import card_html, card_pdf
    from testbed.report.files import CARD_FILES, write_reports
    from testbed.report.saved_run import SavedRun
    from testbed.scoring.run import score_run

    scored = score_run(RunFolder(run))
    write_reports(scored, CARD_FILES)
    for name in CARD_FILES:
        say(str(run / name))
    if pdf:
        scored.folder.write("card.pdf", card_pdf(card_html(SavedRun.of(scored))))
        say(str(run / "card.pdf"))
