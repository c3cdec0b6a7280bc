"""Finds the ids of requests in what a store lists, whatever text stands around them."""

import json
import re
from collections.abc import Iterable

from testbed.plan import Layout
from testbed.spec.load import Load

_JOINED_TO_THE_ID = re.compile(r"((?:\}\})?[A-Za-z0-9]{0,63})\{\{ *id *\}\}")


def id_pattern(layout: Layout, loads: Iterable[Load]) -> re.Pattern[str]:
    """Its one group is the id. `upload-3` does not hold `load-3`, unless the load sends `up{{ id }}`."""
    labels, joined = set(), set()
    for load in loads:
        labels |= {load.name, *(f"{load.name}-{site}" for site in layout.sites_named(load.site))}
        joined |= set(_JOINED_TO_THE_ID.findall(json.dumps(load.model_dump(mode="json"))))
    before = "|".join(r"[A-Za-z0-9]*?" if text.startswith("}}") else text for text in sorted({"", *joined}))
    label = "|".join(map(re.escape, sorted(labels, key=len, reverse=True)))
    return re.compile(rf"(?<![A-Za-z0-9])(?:{before})((?:{label})-w?\d+)")
