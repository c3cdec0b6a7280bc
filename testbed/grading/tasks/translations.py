"""`bleu` and `chrf`, sentence by sentence."""

from functools import cache
from typing import Any

from testbed.grading.tasks.task import Task
from testbed.grading.tasks.words import spoken_words


@cache
def _metrics() -> dict[str, Any]:
    from sacrebleu.metrics.bleu import BLEU
    from sacrebleu.metrics.chrf import CHRF

    # Without `effective_order`, a sentence of under four words would always score 0.
    return {"bleu": BLEU(tokenize="none", effective_order=True), "chrf": CHRF()}


def _task(metric: str, correct: str) -> Task:
    def score(answer: str, expected: str) -> float:
        given, wanted = " ".join(spoken_words(answer)), " ".join(spoken_words(expected))
        if given == wanted:
            return 1.0
        return min(1.0, float(_metrics()[metric].sentence_score(given, [wanted]).score) / 100)

    return Task(score, correct, library="sacrebleu")


BLEU = _task("bleu", ">= 30%")
CHRF = _task("chrf", ">= 50%")
