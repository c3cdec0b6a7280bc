"""Task scores, by the name that a load's `score` gives. A new one is a file and a line here."""

from testbed.scoring.tasks import contains, exact, f1
from testbed.scoring.tasks.task import Task

TASKS: dict[str, Task] = {"contains": contains.TASK, "exact": exact.TASK, "f1": f1.TASK}
