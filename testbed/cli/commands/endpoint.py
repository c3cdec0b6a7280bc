from typing import Annotated

import typer

from testbed.cli.console import say
from testbed.cli.shared_key import KeyOption, read_key


def endpoint(
    address: Annotated[
        str, typer.Argument(metavar="HOST:PORT", help="Where to listen, such as 0.0.0.0:8700.")
    ],
    key: KeyOption = None,
) -> None:
    """Answer `testbed record` from your sites. Run it on a server beside your cloud services."""
    from testbed.field.endpoint import serve

    serve(address, read_key(key), say)
