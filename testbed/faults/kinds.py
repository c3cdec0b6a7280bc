"""Finds the kinds of fault: each is the class in this folder whose `fault` is its file's name."""

import operator
import pkgutil
from collections.abc import Iterator
from functools import reduce
from importlib import import_module
from typing import TYPE_CHECKING, Annotated

from pydantic import Field

from testbed import faults
from testbed.faults.base import FaultKind

_BUILT_ON_THE_KINDS = ("intermittent", "kinds", "load_bursts", "occurrence")


def _discovered() -> Iterator[tuple[str, type[FaultKind]]]:
    for file in pkgutil.iter_modules(faults.__path__):
        if file.name in _BUILT_ON_THE_KINDS:
            continue
        for found in vars(import_module(f"{faults.__name__}.{file.name}")).values():
            if isinstance(found, type) and issubclass(found, FaultKind) and found.word() == file.name:
                yield file.name, found


KINDS = dict(sorted(_discovered(), key=lambda named: named[1].rank))

if TYPE_CHECKING:
    FaultSpec = FaultKind
else:
    FaultSpec = Annotated[reduce(operator.or_, KINDS.values()), Field(discriminator="fault")]
