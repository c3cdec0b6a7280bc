"""Follows a dotted key, as `--set` takes it, to the part of a scenario that declares it."""

from testbed.spec.base import Model
from testbed.spec.harder import Harder


def harder_at(holder: object, parts: list[str]) -> Harder | None:
    """Each model on the way is asked about the rest of the key, and the first that knows answers."""
    if not parts:
        return None
    part, rest = parts[0], parts[1:]
    if isinstance(holder, Model):
        name = holder.field_name(part)
        inner = None if name is None else getattr(holder, name)
        return holder.harder(".".join(parts)) or harder_at(inner, rest)
    if isinstance(holder, dict):
        return harder_at(holder.get(part), rest)
    if not isinstance(holder, list):
        return None
    named = [entry for entry in holder if getattr(entry, "name", None) == part]
    if part.isdecimal() and len(part) < 10 and int(part) < len(holder):
        named = [holder[int(part)]]
    if named and rest:
        return harder_at(named[0], rest)
    return harder_at(holder[0], parts) if len(holder) == 1 else None  # It was written without its list.
