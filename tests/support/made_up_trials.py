"""Drives an explorer with no rig: a function says what each schedule does to a made-up gateway."""

from collections import deque

from testbed.experiments.explore.explorer import Explorer
from testbed.experiments.explore.moves import Moves
from testbed.experiments.explore.trials import Behaviour, Played, Route, Ruling
from testbed.scenario.resolve import load_plan


def explorer_of(scenario, **options):
    plan = load_plan(scenario, **options)
    return Explorer(plan, Moves(plan, has_toxiproxy=False))


class Seen:
    """A step, with what its move is."""

    def __init__(self, moves, step):
        self.spec, self.reach = moves.spec_of(step), moves[step].reach
        self.at, self.end, self.lasts = step.at, step.end, step.lasts

    def fails(self, service):
        is_fatal = self.spec.cut or self.spec.target_kind == "service"
        return service in self.reach and bool(is_fatal)

    def overlap(self, other):
        return min(self.end, other.end) - max(self.at, other.at)


def ruling_of(explorer, trial, flaw):
    """`flaw` takes the steps, and gives the metrics whose gates they break, or a whole ruling."""
    steps = [Seen(explorer.moves, step) for step in trial.schedule.steps]
    called = ["llm", *(["standby"] if any(step.fails("llm") for step in steps) else [])]
    behaviour = Behaviour(
        routes=[Route(caller="app", service=name, port=8000, is_http=True) for name in called],
        calls=dict.fromkeys(called, 30),
        signs=[len(called), *(10 for step in steps if step.fails("app"))],
        touched=[not step.reach <= {"standby"} or len(called) > 1 for step in steps],
    )
    if isinstance(result := flaw(steps) or (), Ruling):
        return result.model_copy(update={"behaviour": behaviour})
    broken = {gate: "1" for gate in trial.gates if gate.split()[0] in result}
    held = [gate for gate in trial.gates if gate not in broken]
    return Ruling(broken=broken, held=held, behaviour=behaviour, played=trial.schedule.duration)


def drive(explorer, flaw, trials=110, side_by_side=12, until=lambda explorer: False):
    """After so many trials, only failures are followed up."""
    running, started = deque(), 0

    def fits(duration, follows_up):
        return follows_up or (started < trials and not until(explorer))

    while True:
        while len(running) < side_by_side and (trial := explorer.next(fits)):
            running.append(trial)
            started += 1
        if not running:
            return explorer
        trial = running.popleft()
        explorer.learn(Played(trial=trial, ruling=ruling_of(explorer, trial, flaw)))
