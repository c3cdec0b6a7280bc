"""A column's heading that holds a unit, as in `rtt_ms`, `Download (Mb/s)` or `elapsedMs`."""

import re
from collections.abc import Iterable

_HUMP = r"(?<=[a-z])(?=[A-Z])"


def split_heading(heading: str, units: Iterable[str]) -> tuple[list[str], str]:
    """Its other words in lower case, and its unit, if any, in the case typed: kBps is not kbps."""
    choices = "|".join(unit.replace("/", "[/_]") for unit in sorted(units, key=len, reverse=True))
    unit = ""
    if found := list(re.finditer(rf"(?:(?<![A-Za-z])|{_HUMP})(?i:{choices})(?![A-Za-z])", heading)):
        last = found[-1]
        heading, unit = f"{heading[: last.start()]} {heading[last.end() :]}", last[0].replace("_", "/")
    return [word.lower() for word in re.split(rf"[\s_()\[\].-]+|{_HUMP}", heading) if word], unit
