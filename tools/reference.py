"""Rewrites the manual's tables of keys, faults, perturbations and metrics from the code.

A key's row is its field's `description`, which may end in "Default: ...". A kind's is its docstring.
"""

import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin

from pydantic import TypeAdapter, ValidationError
from pydantic.fields import FieldInfo

from testbed.faults.base import FaultKind
from testbed.faults.kinds import KINDS
from testbed.scenario.schema import Scenario
from testbed.spec import perturbations, services
from testbed.spec.base import Model
from testbed.spec.builtin import StandInKeys
from testbed.spec.card import Card
from testbed.spec.hardware import HardwareSpec
from testbed.spec.judging import Judging
from testbed.spec.links import LinkSpec, Queue, Shape
from testbed.spec.load import Load
from testbed.spec.metrics import METRICS
from testbed.spec.requests import RequestKeys, SetupStep, Step
from testbed.spec.rules import Rule
from testbed.spec.sites import SiteSpec

DOCS = Path(__file__).parent.parent / "docs"
Row = Sequence[str]

# Any other model's keys stand under the key that holds it, as `ready.port` does.
_SECTIONS: dict[type[Model], str] = {
    Scenario: "Scenario",
    SiteSpec: "Site",
    HardwareSpec: "Hardware",
    LinkSpec: "Link",
    Shape: "Shape",
    services.Service: "Service",
    StandInKeys: "Stand-in",
    Load: "Load",
    RequestKeys: "Request",
    Judging: "Judging",
    Rule: "Rule",
    perturbations.Spec: "Perturbation",
    Step: "Step",
    SetupStep: "Setup step",
    FaultKind: "Fault",
    Card: "Card",
}
_PERTURBATIONS = {
    get_args(kind.model_fields["kind"].annotation)[0]: kind for kind in perturbations.Spec.__subclasses__()
}
_KINDS_OF: dict[type[Model], dict[str, Any]] = {FaultKind: KINDS, perturbations.Spec: _PERTURBATIONS}
_NAMES_THE_KIND = ("fault", "kind")
_NOT_LISTED = (Queue, services.Build, services.Volume, services.Dependency, services.Healthcheck)
_UNITS = {"": 1, "s": 1, "ms": 1000, "%": 100, "dB": 1, "px": 1}


def _table(head: Row, rows: Iterable[Row]) -> str:
    lines = (head, ["---"] * len(head), *rows)
    return "".join(f"| {' | '.join(cell.replace('|', '&#124;') for cell in line)} |\n" for line in lines)


def _link(section: type[Model], page: str = "") -> str:
    title = _SECTIONS[section].lower()
    return f"[{title}]({page}#{title.replace(' ', '-')})"


def _parts(annotation: Any) -> Iterator[Any]:
    yield annotation
    for inner in () if get_origin(annotation) is Literal else get_args(annotation):
        yield from _parts(inner)


def _section_of(model: type) -> type[Model] | None:
    return next((parent for parent in model.__mro__ if parent in _SECTIONS), None)


def _other_sections(model: type[Model]) -> list[type[Model]]:
    return [parent for parent in model.__mro__[1:] if parent in _SECTIONS]


def _own_fields(model: type[Model]) -> dict[str, FieldInfo]:
    """By the key that is typed, without those that another section lists."""
    listed = {name for parent in _other_sections(model) for name in parent.model_fields}
    if _section_of(model) in _KINDS_OF:
        listed.update(_NAMES_THE_KIND)
    return {field.alias or name: field for name, field in model.model_fields.items() if name not in listed}


def _default(field: FieldInfo) -> str:
    """As it would be typed: a number gets the unit with which the field reads it back."""
    value = field.default
    if field.is_required():
        return "required"
    if isinstance(value, bool | str):
        return f"`{str(value).lower() if isinstance(value, bool) else value}`"
    if not isinstance(value, int | float):
        return ""
    reader = TypeAdapter(Annotated[field.annotation, None, *field.metadata])
    for unit, scale in _UNITS.items():
        text = f"{value * scale:g}{unit}"
        with suppress(ValidationError):
            is_read_back = abs(reader.validate_python(text, context={"typed": True}) - value) < 1e-9
            if is_read_back and not (unit == "s" and 0 < value < 1):
                return f"`{text}`"
    raise ValueError(f"no unit gives the default {value}; end the description in `Default: ...`")


def _key_rows(model: type[Model], prefix: str = "") -> Iterator[Row]:
    for key, field in _own_fields(model).items():
        if model is services.Service and not field.description:  # `_compose_keys` lists it.
            continue
        parts = list(_parts(field.annotation))
        is_target = key == getattr(model, "target_kind", None)
        meaning, _, default = (field.description or "Its target" * is_target).partition("Default: ")
        said = [meaning.rstrip(". ")]
        choices = [f"`{word}`" for part in parts if get_origin(part) is Literal for word in get_args(part)]
        if choices[1:] and any(choice not in meaning for choice in choices):
            said.append(f"One of {', '.join(choices)}")
        inner = [part for part in parts if isinstance(part, type) and issubclass(part, Model)]
        said += dict.fromkeys(f"Keys: {_link(section)}" for section in map(_section_of, inner) if section)
        yield f"`{prefix}{key}`", ". ".join(filter(None, said)), default or _default(field)
        for part in inner:
            if not _section_of(part) and part not in _NOT_LISTED:
                yield from _key_rows(part, f"{prefix}{key}.")


def _compose_keys() -> str:
    fields = _own_fields(services.Service)
    keys = [f"`{key}`" for key, field in fields.items() if not field.description]
    return f"\nThese are [as in Compose](compose.md#keys): {', '.join(keys)}.\n"


def _section(model: type[Model]) -> str:
    text = f"## {_SECTIONS[model]}\n\n"
    if others := _other_sections(model):
        text += f"Beside the keys under {' and '.join(map(_link, others))}, it has these.\n\n"
    text += _table(("Key", "Meaning", "Default"), _key_rows(model))
    if model is services.Service:
        text += _compose_keys()
    if kinds := _KINDS_OF.get(model):
        rows: list[Row] = []
        for word, kind in kinds.items():
            more = [other for other in _other_sections(kind) if other is not model]
            own = [*_key_rows(kind), *(("", f"Any key under {_link(other)}", "") for other in more)]
            rows += [(f"`{word}`" * (not place), *row) for place, row in enumerate(own)]
        text += "\nBy kind:\n\n" + _table(("Kind", "Key", "Meaning", "Default"), rows)
    return text


def _does(docstring: str | None) -> str:
    words = re.sub(r"^`\w+`: ", "", " ".join((docstring or "").split("\n\n")[0].split())).rstrip(".")
    return words[:1].upper() + words[1:]


def _listed(kind: type[Model]) -> str:
    more = [other for other in _other_sections(kind) if other not in _KINDS_OF]
    keys = [f"`{key}`" for key in _own_fields(kind)]
    return ", ".join([*keys, *(f"those of a {_link(other, 'keys.md')}" for other in more)])


def tables() -> dict[str, str]:
    faults = (
        (f"`{word}`", _does(sys.modules[kind.__module__].__doc__), _listed(kind), kind.counts)
        for word, kind in KINDS.items()
    )
    perturbing = ((f"`{word}`", _does(kind.__doc__), _listed(kind)) for word, kind in _PERTURBATIONS.items())
    metrics = (
        (f"`{m.name}`", m.unit, m.better, m.definition, " and ".join(need.value for need in m.needs))
        for m in METRICS.values()
    )
    return {
        "keys.md": "\n".join(map(_section, _SECTIONS)),
        "faults.md": _table(("`fault`", "Does", "Keys", "Counts"), faults),
        "datasets.md": _table(("`kind`", "Does", "Keys"), perturbing),
        "scoring.md": _table(("Metric", "Unit", "Better", "Definition", "Needs"), metrics),
    }


def rewritten() -> dict[Path, str]:
    """Each page, with its table as the code has it."""
    pages = {}
    for name, table in tables().items():
        before, opening, rest = (DOCS / name).read_text().partition("<!-- python tools/reference.py -->\n")
        _, closing, after = rest.partition("<!-- end -->\n")
        if not closing:
            raise ValueError(f"docs/{name} has lost the comments that mark its table")
        pages[DOCS / name] = f"{before}{opening}\n{table}\n{closing}{after}"
    return pages


if __name__ == "__main__":
    for page, text in rewritten().items():
        page.write_text(text)
