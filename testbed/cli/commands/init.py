import sys
from pathlib import Path
from typing import Annotated

import typer

from testbed.cli.console import say
from testbed.errors import RigError

_SOURCE = "A Compose file, a Dockerfile, an image, a URL or a command in quotes. Default: an example."


def init(
    source: Annotated[str | None, typer.Argument(help=_SOURCE)] = None,
    out: Annotated[Path, typer.Option(metavar="FILE", help="Never overwritten.")] = Path("scenario.yaml"),
) -> None:
    """Write a first scenario, with comments, for your system or for an example."""
    import shlex

    from testbed.plan import STRESSED
    from testbed.starter.drafts import draft_for
    from testbed.starter.files import drafted, example, write_checked

    out = out / "scenario.yaml" if out.is_dir() else out
    folder = out.resolve().parent
    if source is None:
        texts = example(out, as_container=_runs_elsewhere())
    else:
        texts = drafted(draft_for(source, folder, _declared_ports), out)
    for note in write_checked(texts, out).conditions[STRESSED].notes:
        say(f"note: {note}")
    say(f"Wrote {', '.join(map(str, texts))}. Read it over, then: testbed run {shlex.quote(str(out))}")


def _runs_elsewhere() -> bool:
    from testbed.controller.placement import engine_is_elsewhere

    try:
        return sys.platform != "linux" or engine_is_elsewhere()
    except RigError as error:
        say(f"note: the example is for this machine, as {error}")
        return False


def _declared_ports(image: str) -> list[int]:
    """None, unless an engine is at hand and has the image: `init` needs no Docker, and pulls nothing."""
    from testbed.rig.engine import ENGINE_ERRORS, NoEngine, connect

    try:
        declared = (connect().inspect_image(image)["Config"] or {}).get("ExposedPorts") or {}
    except (NoEngine, *ENGINE_ERRORS):
        return []
    except RigError as error:
        say(f"note: the ports of {image} are guessed, as {error}")
        return []
    return [int(port.removesuffix("/tcp")) for port in declared if port.endswith("/tcp")]
