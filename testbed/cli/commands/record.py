from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from testbed.cli.console import say
from testbed.cli.shared_key import KeyOption, read_key
from testbed.errors import InputError

_ENDPOINT_HELP = "Where your own `testbed endpoint` listens. Without it, only write the trace from DIR's log."
_BUDGET_HELP = "The most data to use, in both directions together, such as 50MB."
_SHORTEST = 5


def record(
    out: Annotated[Path, typer.Option(metavar="DIR", help="Given again, it goes on.", show_default=False)],
    endpoint: Annotated[str | None, typer.Argument(metavar="[HOST:PORT]", help=_ENDPOINT_HELP)] = None,
    budget: Annotated[str | None, typer.Option(metavar="SIZE", help=_BUDGET_HELP)] = None,
    lasts: Annotated[str | None, typer.Option("--for", metavar="TIME", help="Such as 10m or 24h.")] = None,
    key: KeyOption = None,
) -> None:
    """Record this site's link: round trips, capacity and outages. Writes a trace and a profile to replay."""
    from contextlib import suppress

    from testbed.field.recording import record_link
    from testbed.field.replayable import write_replayable
    from testbed.spec.quantities import LONGEST_TIME, parse_duration, parse_size

    if endpoint is None:
        if budget is not None or lasts is not None:
            raise InputError("name your endpoint, as HOST:PORT; there is no default one")
    else:
        size, seconds = _read("--budget", budget, parse_size), _read("--for", lasts, parse_duration)
        if not _SHORTEST <= seconds <= LONGEST_TIME:
            raise InputError(f"--for: from {_SHORTEST}s to {LONGEST_TIME // 3600}h")
        try:
            record_link(endpoint, read_key(key), int(size), seconds, out, lambda text: say(text, stderr=True))
        except KeyboardInterrupt:
            with suppress(InputError):
                say(write_replayable(out))
            raise
    say(write_replayable(out))


def _read(option: str, text: str | None, parse: Callable[[object], float]) -> float:
    if text is None:
        raise InputError(f"{option} is missing; a recording needs both, as in --budget 50MB --for 24h")
    try:
        return parse(text)
    except ValueError as error:
        raise InputError(f"{option}: {error}") from error
