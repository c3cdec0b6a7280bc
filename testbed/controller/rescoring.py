"""Scores a saved run by other rules. That gives a run folder of its own, and the first stays as it was."""

import os
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from testbed.controller.judging import check_judges, save_verdicts
from testbed.controller.kept_replies import KeptReplies
from testbed.controller.provenance import input_hashes
from testbed.errors import InputError, require_unused
from testbed.hiding.secrets import Secrets
from testbed.history import verdicts
from testbed.history.folder import RunFolder
from testbed.history.manifest import ARM_CHECK, Manifest, Rescored
from testbed.plan import Condition
from testbed.scenario.rescoring import Changes, read_changes
from testbed.scoring.run import ScoredRun, score_run


def rescore(
    first: RunFolder,
    settings: Sequence[str],
    more_gates: Sequence[str],
    out: Path | None,
    say: Callable[[str], None],
) -> ScoredRun:
    saved = first.read_manifest()
    changes = read_changes(saved.plan, settings, more_gates)
    conditions = [changes.applied_to(each, saved.plan) for each in _conditions(saved)]
    manifest = _manifest(saved, changes, conditions, first)
    asking = [_with_new_judges_only(each, changes) for each in conditions]
    check_judges(asking)
    with _new_folder(first, out) as folder:
        for condition in conditions:
            if (history := first.path / condition.name).is_dir():
                left_behind = shutil.ignore_patterns("files")
                shutil.copytree(
                    history, folder.path / condition.name, ignore=left_behind, copy_function=_link
                )
        folder.write("manifest.json", manifest.model_dump_json(indent=2))
        save_verdicts(folder, asking, say, lambda: False)
        files = [each.path / verdicts.FILE for each in (first, folder)]
        if given := b"\n".join(file.read_bytes().rstrip() for file in files if file.exists()):
            folder.write(verdicts.FILE, given + b"\n")  # Of two for one answer, the later holds.
        return score_run(folder)


def _conditions(manifest: Manifest) -> list[Condition]:
    replay = manifest.arm_check and manifest.arm_check.condition
    return [*manifest.plan.conditions.values(), *([replay] if replay else [])]


def _with_new_judges_only(condition: Condition, changes: Changes) -> Condition:
    """A saved judge has lost its key, and no address is called that was not typed just now."""
    loads = [
        load.model_copy(update={"judge": changes.loads.get(load.name, {}).get("judge")})
        for load in condition.loads
    ]
    return condition.model_copy(update={"loads": loads})


def _manifest(saved: Manifest, changes: Changes, conditions: list[Condition], first: RunFolder) -> Manifest:
    by_name = {condition.name: condition for condition in conditions}
    secrets = Secrets.of_plan(saved.plan.model_copy(update={"conditions": by_name}))
    for name, condition in by_name.items():
        loads = [
            load.model_copy(update={"judge": load.judge and secrets.hide(load.judge)})
            for load in condition.loads
        ]
        by_name[name] = condition.model_copy(update={"loads": loads})
    replay = by_name.pop(ARM_CHECK, None)
    scorers = [values["score"].rpartition(":")[0] for values in changes.loads.values() if "score" in values]
    return saved.model_copy(
        update={
            "plan": saved.plan.model_copy(update={"conditions": by_name}),
            "arm_check": saved.arm_check and saved.arm_check.model_copy(update={"condition": replay}),
            "inputs": saved.inputs | input_hashes(filter(None, scorers)),
            "rescored": _account(saved, changes, by_name, first) if changes.keys else saved.rescored,
        }
    )


def _account(
    saved: Manifest, changes: Changes, conditions: dict[str, Condition], first: RunFolder
) -> Rescored:
    """Refuses rules that the histories cannot answer."""
    before = saved.rescored or Rescored.of_nothing(saved.plan)
    notes = []
    checks: dict[str, KeptReplies] = {}
    for name, condition in conditions.items():
        for played, wanted in zip(before.loads[name], condition.loads, strict=True):
            if played != wanted:
                check = checks.setdefault(
                    played.model_dump_json(exclude={"perturb"}), KeptReplies(played, wanted)
                )
                check.add(first.read_history(name))
        checked = {gate.for_each for gate in before.gates[name]}
        notes += [
            f"`{gate.text}` covers only the subgroups that had a request; a new run names any others"
            for gate in condition.gates
            if gate.for_each and gate.for_each not in checked
        ]
    notes += [note for check in checks.values() for note in check.check()]
    keys = list(dict.fromkeys([*before.keys, *changes.keys]))
    return before.model_copy(update={"keys": keys, "notes": list(dict.fromkeys(notes))})


@contextmanager
def _new_folder(first: RunFolder, out: Path | None) -> Iterator[RunFolder]:
    """Nothing is left of it if the scoring fails."""
    require_unused(out, "a result")
    path = out or next(path for n in count(1) if not (path := first.path / f"rescored-{n}").exists())
    if any(
        path.resolve().is_relative_to(each.parent.resolve()) for each in first.path.glob("*/history.jsonl")
    ):
        raise InputError(f"{path} is inside one of the run's conditions; choose another --out")
    try:
        path.mkdir(parents=True, exist_ok=out is not None)
    except OSError as error:
        raise InputError(f"cannot make {path}: {error.strerror}; say where with --out") from error
    try:
        yield RunFolder(path)
    except BaseException:
        shutil.rmtree(path, ignore_errors=True)
        raise


def _link(source: str, target: str) -> None:
    """A history is never changed, and may be large, so both folders share it where they can."""
    try:
        os.link(source, target)
    except OSError:
        shutil.copyfile(source, target)
