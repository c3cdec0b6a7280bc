"""Where the commands print."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.console import Console


def console(*, stderr: bool = False) -> "Console":
    from rich.console import Console

    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def say(message: str, *, stderr: bool = False) -> None:
    from testbed.report.text import plain

    console(stderr=stderr).print(plain(message, lines=True), soft_wrap=True)


def complain(message: str) -> None:
    say(f"error: {message}", stderr=True)
