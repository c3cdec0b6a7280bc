"""Tells whether a scenario is still the one with which a sweep began."""

import hashlib
import json
from collections.abc import Iterable

from testbed.controller.provenance import input_hashes
from testbed.plan import Plan
from testbed.workload.prepare import input_files


def digest(plan: Plan) -> str:
    """Of the resolved plan, with what its variables gave, and of its datasets and traces."""
    files = []
    for condition in plan.conditions.values():
        files += [
            *input_files(condition),
            *(path for t in condition.traces for path in (t.down, t.up) if path),
        ]
    facts = [plan.model_dump(), plan.variables, input_hashes(files)]
    return hashlib.sha256(json.dumps(facts, sort_keys=True, default=str).encode()).hexdigest()


def sealed(digests: Iterable[str], salt: str) -> str:
    """What is saved. A variable may be a password, which a quick hash would let a reader guess."""
    return hashlib.scrypt("".join(digests).encode(), salt=salt.encode(), n=2**14, r=8, p=1, dklen=32).hex()
