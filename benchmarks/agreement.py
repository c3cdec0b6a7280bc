"""How often the default score agrees with people, beside `contains`.

    python benchmarks/agreement.py JUDGED.jsonl [SQUAD.json ...]

Each line of the first file has `question`, `expected` (a list), `answer` and `right`.
"""

import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from testbed.grading.grader import Grader
from testbed.spec.judging import DEFAULT_SCORE, Judging
from testbed.workload.datasets import read_dataset

LEAST_AGREEMENT, MOST_WRONG_PASSED = 0.89, 0.08
Judged = dict[str, Any]


def report(title: str, answers: list[Judged], score: str) -> tuple[float, float]:
    grade = Grader(Judging(score=score))
    passed: dict[bool, list[bool]] = {True: [], False: []}
    for each in answers:
        passed[each["right"]].append(grade(each["answer"], each["expected"], each).is_right)
    right, wrong = passed[True], passed[False]
    agreement = (sum(right) + wrong.count(False)) / len(answers)
    shares = "".join(f"{f'{sum(group)}/{len(group)}':>14}" for group in (right, wrong))
    print(f"{title:16}{score:10}{agreement:9.1%}{shares}")
    return agreement, sum(wrong) / len(wrong)


def sentences(squad: Path) -> Iterator[Judged]:
    """A sentence of a question's paragraph counts as right if it holds the marked span."""
    for _, row in read_dataset(squad):
        for sentence in re.split(r"(?<=[.!?।])\s+", row["context"]):
            yield row | {"answer": sentence, "right": any(span in sentence for span in row["expected"])}


def main() -> int:
    if len(sys.argv) < 2:
        print(f"skipped, as it needs judged answers.\n{__doc__}")
        return 0
    judged, *squads = map(Path, sys.argv[1:])
    answers = [json.loads(line) for line in judged.read_text().splitlines()]
    # The first, third, fifth... questions are for development. Do not study the errors on the others.
    developed_on = set(list(dict.fromkeys(each["question"] for each in answers))[::2])
    sets = {
        "development": [each for each in answers if each["question"] in developed_on],
        "other half": [each for each in answers if each["question"] not in developed_on],
    } | {squad.name: list(sentences(squad)) for squad in squads}
    print(f"{'':16}{'score':10}{'agreement':>9}{'right passed':>14}{'wrong passed':>14}")
    found = {(t, score): report(t, sets[t], score) for t in sets for score in (DEFAULT_SCORE, "contains")}
    agreement, wrong_passed = found["other half", DEFAULT_SCORE]
    return int(agreement < LEAST_AGREEMENT or wrong_passed > MOST_WRONG_PASSED)


if __name__ == "__main__":
    sys.exit(main())
