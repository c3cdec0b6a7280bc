"""Checks steps against the rows that will fill them, and finds the files that they carry."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable

from testbed.errors import InputError
from testbed.spec.judging import Judging
from testbed.spec.requests import Step
from testbed.workload.certificates import tls_context
from testbed.workload.conversations import Conversation
from testbed.workload.datasets.rows import Row
from testbed.workload.inputs import rows_to_play
from testbed.workload.placeholders import Values
from testbed.workload.transports import Template, template_for
from testbed.workload.workload import Fields


class StepCheck:
    def __init__(
        self, owner: str, steps: list[Step], saved: Iterable[str], conversation: Conversation | None = None
    ) -> None:
        """`saved` names what earlier steps have saved by then."""
        self._owner, self._conversation = owner, conversation
        self._templates: list[tuple[Template, Fields]] = []
        self.fields: set[str] = set()  # Those of a row that the steps use.
        self._file_fields: set[str] = set()
        self.notes: list[str] = []  # On how the dataset was read.
        self.paths: set[str] = set()  # The files that the steps themselves name.
        known = set(saved)
        for step in steps:
            if conversation and step is steps[-1]:
                known |= set(conversation.provided)
                self.fields |= conversation.fields
            try:
                template = template_for(step)
            except ValueError as error:
                raise InputError(f"{owner}: {error}") from error
            if step.ca is not None:
                tls_context(step.ca)
            self._templates.append((template, dict.fromkeys(known, "saved")))
            self.fields |= template.placeholders.fields(known)
            self._file_fields |= template.placeholders.file_fields
            self.paths |= template.placeholders.paths
            known |= set(step.save)

    def rows(
        self, source: Judging, seed: int, played: Callable[[int], Collection[int | None]] = range
    ) -> list[Fields]:
        """`played` gives the positions that will be sent, out of so many rows."""
        rows = []
        if source.dataset:
            rows = rows_to_play(source, seed, self.fields, self._file_fields, played, self.notes.append)
        unread: defaultdict[str, bytes] = defaultdict(bytes)
        for row in rows or [Row(f"{self._owner} has no dataset", {})]:
            try:
                for template, saved in self._templates:
                    template.render(Values("id", row.fields, saved, unread))
                if self._conversation:
                    self._conversation.check(row.fields)
            except ValueError as error:
                raise InputError(f"{row.place}: {error}") from error
            # A cell left empty by mistake would count as the system's wrong answer.
            if "input" in self.fields and "expected" in row.fields and row.fields["input"] in ("", None):
                raise InputError(f"{row.place}: has an `expected` answer, but its `input` is empty")
        return [row.fields for row in rows]

    def files(self, rows: Iterable[Fields]) -> list[str]:
        named = {str(Values("", row, {}, {}).field(name)) for row in rows for name in self._file_fields}
        return sorted(named | self.paths)
