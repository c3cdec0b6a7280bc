"""Gets the verdicts for `score: judge`, once the run is over, so that the judge disturbs no timing."""

from collections.abc import Callable, Iterable
from urllib.parse import urlsplit

from testbed.errors import InputError
from testbed.history.folder import RunFolder
from testbed.history.verdicts import Case, Verdict, write_verdicts
from testbed.plan import Condition
from testbed.scoring.recording import read_recording
from testbed.scoring.reference import reference_answers
from testbed.spec.judging import JudgeEndpoint


def _endpoints(conditions: Iterable[Condition]) -> dict[str, JudgeEndpoint]:
    """By model, which is all that a verdict knows of its judge."""
    found: dict[str, JudgeEndpoint] = {}
    for load in (load for condition in conditions for load in condition.loads):
        if load.judge and found.setdefault(load.judge.model, load.judge) != load.judge:
            raise InputError(
                f"load {load.name!r}: `judge` has another load's model, so give it the same keys"
            )
    return found


def check_judges(conditions: Iterable[Condition]) -> None:
    """So that a wrong address, model or key shows now, and not after the run."""
    for model, endpoint in _endpoints(conditions).items():
        from testbed.controller.judge_client import ask_judge

        case = Case(model, "How many days has a week?", ("7",), "Seven.")
        if isinstance(reason := ask_judge(endpoint, [case])[case], str):
            raise InputError(
                f"the judge at {urlsplit(endpoint.url).netloc} cannot be used: {reason};"
                " check its `url`, `model` and `headers`. It is asked from this machine, outside the run"
            )


def save_verdicts(
    folder: RunFolder,
    conditions: list[Condition],
    say: Callable[[str], None],
    is_interrupted: Callable[[], bool],
) -> None:
    """`conditions` still hold the keys. The cases come from the saved run, whose secrets are hidden."""
    if not _endpoints(conditions):
        return
    from testbed.controller.judge_client import ask_judge

    plan = (manifest := folder.read_manifest()).plan
    saved = [*plan.conditions.values(), manifest.arm_check and manifest.arm_check.condition]
    saved_by_name = {condition.name: condition for condition in saved if condition}
    answers = reference_answers(folder, plan)
    cases: dict[Case, None] = {}
    endpoints = {}
    for real in conditions:
        condition = saved_by_name[real.name]
        for load, hidden in zip(real.loads, condition.loads, strict=True):
            if load.judge and hidden.judge:
                endpoints[hidden.judge.model] = load.judge
        read_recording(
            condition, folder.read_history(real.name), (), answers.get(real.name), cases.setdefault
        )
    verdicts: dict[Case, Verdict] = {}
    for model, endpoint in endpoints.items():
        if (own := [case for case in cases if case.model == model]) and not is_interrupted():
            say(f"asking {model} to judge {len(own)} different answers")
            verdicts |= ask_judge(endpoint, own, is_interrupted)
    write_verdicts(folder, verdicts)
