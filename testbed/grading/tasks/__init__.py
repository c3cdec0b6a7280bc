"""Task scores, by the name that a load's `score` gives. A new one is a file, a line here, and in SCORES."""

from testbed.grading.tasks import contains, exact, f1, facts, label, transcripts, translations
from testbed.grading.tasks.task import Task

TASKS: dict[str, Task] = {
    "facts": facts.TASK,
    "judge": facts.TASK,  # For an answer that has no verdict.
    "contains": contains.TASK,
    "exact": exact.TASK,
    "f1": f1.TASK,
    "wer": transcripts.WER,
    "cer": transcripts.CER,
    "bleu": translations.BLEU,
    "chrf": translations.CHRF,
    "label": label.TASK,
}
