"""Remembers what is worked out from an object, for as long as that object lives."""

from collections.abc import Callable
from functools import wraps
from typing import TypeVar, TypeVarTuple

Owner = TypeVar("Owner")
Keys = TypeVarTuple("Keys")
Value = TypeVar("Value")


def once(compute: Callable[[Owner, *Keys], Value]) -> Callable[[Owner, *Keys], Value]:
    """Unlike `lru_cache`, it keeps no million requests alive after their run is done with."""

    @wraps(compute)
    def remembered(owner: Owner, /, *keys: *Keys) -> Value:
        known: dict[object, Value] = vars(owner).setdefault("_once", {})
        if (compute, keys) not in known:
            known[compute, keys] = compute(owner, *keys)
        return known[compute, keys]

    return remembered
