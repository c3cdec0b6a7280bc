"""Tells whether a scenario is still the one with which a sweep began."""

import hashlib
import json
from collections.abc import Iterable
from itertools import chain, repeat
from typing import Any

from testbed.controller.provenance import input_hashes
from testbed.plan import Plan
from testbed.workload.prepare import input_files


def digest(plan: Plan, earlier: object = None) -> str:
    """Of the resolved plan, with what its variables gave, and of its datasets and traces.

    Given a plan as an `earlier` version saved it, this is the digest that that version would have taken.
    """
    files = []
    for condition in plan.conditions.values():
        files += [
            *input_files(condition),
            *(path for t in condition.traces for path in (t.down, t.up) if path),
        ]
    keys = _without_new_keys(plan.model_dump(), plan.model_dump(exclude_defaults=True), earlier)
    facts = [keys, plan.variables, input_hashes(files)]
    return hashlib.sha256(json.dumps(facts, sort_keys=True, default=str).encode()).hexdigest()


def _without_new_keys(whole: Any, unusual: Any, earlier: Any) -> Any:
    """Drops each key that `earlier` lacks, unless it is in `unusual`, which holds all that is no default."""
    if isinstance(whole, dict) and isinstance(earlier, dict):
        unusual = unusual or {}
        return {
            key: _without_new_keys(value, unusual.get(key), earlier.get(key))
            for key, value in whole.items()
            if key in earlier or key in unusual
        }
    if isinstance(whole, list | tuple) and isinstance(earlier, list) and earlier:
        # How many faults a timeline has may differ between cells.
        rows = zip(whole, unusual or repeat(None), chain(earlier, repeat(earlier[-1])), strict=False)
        return [_without_new_keys(*row) for row in rows]
    return whole


def sealed(digests: Iterable[str], salt: str) -> str:
    """What is saved. A variable may be a password, which a quick hash would let a reader guess."""
    return hashlib.scrypt("".join(digests).encode(), salt=salt.encode(), n=2**14, r=8, p=1, dklen=32).hex()
