"""The `testbed` fixture. pytest loads this at every start, so it imports nothing heavy until it is used."""

from collections.abc import Iterator
from contextlib import ExitStack
from itertools import count
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from testbed.api import Result, System


class Testbed:
    """Takes the arguments of `testbed.api`'s functions. A scenario's path counts from pytest's root."""

    __test__ = False

    def __init__(self, stack: ExitStack, root: Path, scratch: Path) -> None:
        self._stack, self._root = stack, root
        self._folders = (scratch / f"run-{number}" for number in count(1))

    def up(self, scenario: str | PathLike[str], **options: Any) -> "System":
        """The system stays up until the test ends."""
        from testbed import api

        return self._stack.enter_context(api.up(self._root / scenario, **options))

    def run(self, scenario: str | PathLike[str], **options: Any) -> "Result":
        """The run is saved under the test's `tmp_path`, unless `out` says otherwise."""
        from testbed import api

        options.setdefault("out", next(self._folders))
        return api.run(self._root / scenario, **options)


@pytest.fixture
def testbed(request: pytest.FixtureRequest, tmp_path: Path) -> Iterator[Testbed]:
    """Runs a scenario, or holds its system up to be called and disturbed."""
    with ExitStack() as stack:
        yield Testbed(stack, request.config.rootpath, tmp_path)
