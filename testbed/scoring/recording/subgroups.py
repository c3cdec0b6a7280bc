"""Which subgroups each request is in."""

from collections import defaultdict

from testbed.history.events import UnplayedEvent
from testbed.history.requests import RequestEvent
from testbed.plan import Condition
from testbed.spec.fields import PERTURBED, group_of, plain_name


class Subgroups:
    """Numbers each combination of values that occurs, so that a request needs one small column."""

    def __init__(self, condition: Condition) -> None:
        named = [name for load in condition.loads for name in load.group_by]
        named += [gate.for_each for gate in condition.gates if gate.for_each]
        self.fields = list(dict.fromkeys(map(plain_name, named)))
        self.combinations: dict[tuple[str | None, ...], int] = {}  # None: the row has no such field.
        self.unplayed: dict[str, set[str]] = defaultdict(set)  # By field, values that no schedule reached.
        self._of_row: dict[tuple[str, str, int | None], int] = {}

    def add_unplayed(self, event: UnplayedEvent) -> None:
        for field, values in event["fields"].items():
            self.unplayed[field].update(values)

    def number_of(self, request: RequestEvent) -> int:
        key = (request["load"], request["site"], request["row"])
        number = self._of_row.get(key)
        if number is None:
            built_in = {"site": request["site"], "load": request["load"], PERTURBED: "no"}
            values = tuple(group_of(name, request["fields"]) or built_in.get(name) for name in self.fields)
            number = self._of_row[key] = self.combinations.setdefault(values, len(self.combinations))
        return number
