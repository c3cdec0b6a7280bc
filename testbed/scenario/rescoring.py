"""Changes how a saved plan is judged, and nothing of what it played."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from testbed.errors import InputError
from testbed.plan import REFERENCE, SEVERE, STRESSED, Condition, Plan
from testbed.scenario.overrides import apply_setting
from testbed.scenario.references import check_rules, resolve_gates
from testbed.scenario.resolve import located
from testbed.scenario.unmeasurable import gate_notes, is_gate_note
from testbed.spec.document import Document
from testbed.spec.gates import Gate
from testbed.spec.judging import Judging
from testbed.spec.load import Load

LOAD_KEYS = ("answer", "fallback", "declined", "score", "correct", "judge", "group_by")
_GATE_KEYS = {"expect": STRESSED, "severe.expect": SEVERE}


@dataclass(frozen=True)
class Changes:
    loads: dict[str, dict[str, Any]]  # By a load's name, its new values.
    gates: dict[str, list[Gate]]  # By condition.

    @property
    def keys(self) -> list[str]:
        gates = [key for key, condition in _GATE_KEYS.items() if condition in self.gates]
        return list(dict.fromkeys([*gates, *(key for values in self.loads.values() for key in values)]))

    def applied_to(self, condition: Condition, plan: Plan) -> Condition:
        with located(Document("--set")):
            loads = [_changed(load, self.loads.get(load.name, {})) for load in condition.loads]
        gates = self.gates.get(condition.name, condition.gates)
        changed = condition.model_copy(update={"loads": loads, "gates": gates})
        notes = [note for note in condition.notes if not is_gate_note(note)]
        notes += gate_notes(changed, REFERENCE in plan.conditions)
        return changed.model_copy(update={"notes": notes})


def read_changes(plan: Plan, settings: Sequence[str], more_gates: Sequence[str]) -> Changes:
    """`settings` are those of `--set`. A path in them counts from the working directory."""
    loads: dict[str, Load] = {}
    for condition in sorted(plan.conditions.values(), key=lambda condition: condition.name != STRESSED):
        loads |= {load.name: load for load in condition.loads if load.name not in loads}
    typed = {name: Document("--set", {"load": _as_typed(load)}) for name, load in loads.items()}
    keys: dict[str, list[str]] = {}
    gates: dict[str, list[Gate]] = {}
    for setting in settings:
        path, equals, value = setting.partition("=")
        if path in _GATE_KEYS and equals:
            document = Document(f"--set {path}", {})
            apply_setting(document, f"expect={value}")
            texts = document.data["expect"] or []
            texts = list(map(str, texts if isinstance(texts, list) else [texts]))
            gates[_GATE_KEYS[path]] = _gates(plan, _GATE_KEYS[path], texts, document.source)
        else:
            name, parts = _load_and_key(path, list(loads))
            apply_setting(typed[name], f"load.{'.'.join(parts)}{equals}{value}")
            keys.setdefault(name, []).append(parts[0])
    if more_gates:
        added = _gates(plan, STRESSED, list(more_gates), "--expect")
        kept = gates.get(STRESSED, plan.conditions[STRESSED].gates)
        gates[STRESSED] = list({gate.text: gate for gate in [*kept, *added]}.values())
    return Changes({name: _values(loads[name], typed[name], keys[name], plan) for name in keys}, gates)


def _gates(plan: Plan, condition: str, texts: list[str], flag: str) -> list[Gate]:
    if condition not in plan.conditions:
        raise InputError(f"{flag}: these gates are for `{condition}`, which this run did not play")
    with located(Document(flag)):
        return resolve_gates(texts, plan.conditions[condition].faults)


def _load_and_key(path: str, names: list[str]) -> tuple[str, list[str]]:
    """A load goes by its name or its position, and the only one needs neither."""
    openings = {f"load.{word}.": name for place, name in enumerate(names) for word in (place, name)}
    if len(names) == 1:
        openings["load."] = names[0]
    for opening, name in openings.items():
        parts = path.removeprefix(opening).split(".")
        if path.startswith(opening) and parts[0] in LOAD_KEYS:
            return name, parts
    load = "`load.`" if len(names) == 1 else f"`load.NAME.` (of {', '.join(names)})"
    raise InputError(
        f"--set {path}: a saved run takes only `expect`, `severe.expect`, and {load} before one of"
        f" {', '.join(LOAD_KEYS)}. Anything else needs a new run"
    )


def _as_typed(load: Load) -> dict[str, Any]:
    """Not its `judge`, whose headers were hidden when it was saved."""
    keys = load.model_dump(include=set(LOAD_KEYS) - {"judge"}, exclude_defaults=True)
    return {
        key: value[0] if isinstance(value, list) and len(value) == 1 else value for key, value in keys.items()
    }


def _values(load: Load, document: Document, keys: list[str], plan: Plan) -> dict[str, Any]:
    typed = document.data["load"]
    if load.judge is not None and "judge" not in keys:
        if typed["score"] == "judge":
            typed["judge"] = {"url": load.judge.url, "model": load.judge.model}
        else:
            keys = [*keys, "judge"]
    file = str(typed.get("score")).rpartition(":")[0]
    if "score" in keys and file.endswith(".py") and not Path(file).expanduser().is_file():
        raise InputError(f"--set load.score: {file} does not exist (here, paths count from where you are)")
    places = {location[1:]: place for location, place in document.places.items() if location[1:]}
    with located(Document(document.source, places=places)):
        judging = Judging.from_typed(typed, Path())
        services = {c.copies.get(key, key) for c in plan.conditions.values() for key in c.services}
        check_rules(judging, sorted(services))
    return {key: getattr(judging, key) for key in keys}


def _changed(load: Load, values: dict[str, Any]) -> Load:
    return Load.model_validate(load.model_dump() | values) if values else load
