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
    from testbed.report.files import CARD_FILES
    from testbed.report.saved_run import SavedRun
    from testbed.scoring.run import score_run

    folder = RunFolder(run)
    saved = SavedRun.of(score_run(folder))
    for name, write in CARD_FILES.items():
        folder.write(name, write(saved))
        say(str(run / name))
    if pdf:
        (run / "card.pdf").write_bytes(card_pdf(card_html(saved)))
        say(str(run / "card.pdf"))
