"""`sweep.json`: all that a sweep has done, from which follows what is left."""

from typing import Literal

from pydantic import BaseModel

from testbed.errors import ExitCode
from testbed.experiments.comparing.changes import Reading
from testbed.experiments.comparing.repeats import overall
from testbed.experiments.comparing.saved import SavedRun, distrust
from testbed.experiments.sweep.search import Bracket
from testbed.experiments.sweep.spec import Cell, Spec
from testbed.scoring.remark import Prose
from testbed.scoring.result import Verdict
from testbed.spec.metrics import METRICS

FILE = "sweep.json"
ATTEMPTS = 2  # At a cell whose runs have doubts, each time that the sweep is started.
_CODES = {"pass": ExitCode.PASS, "fail": ExitCode.FAIL, "always_fails": ExitCode.FAIL}
_CODES |= {"found": ExitCode.PASS, "always_passes": ExitCode.PASS}


class Played(BaseModel):
    cell: Cell
    run: str  # Its folder, within the sweep's.
    verdict: Verdict
    trusted: bool
    reason: Prose | None  # Why it did not pass.
    metrics: dict[str, Reading]
    emulated: bool
    host: Prose
    images: dict[str, str]
    left_files: bool = False  # Among the user's, in a place that the host could not isolate.


class Found(Bracket):
    cell: Cell


class Record(BaseModel):
    format: Literal[1] = 1
    name: Prose
    spec: Spec
    salt: str
    fingerprint: str
    runs: list[Played] = []
    breaking_points: list[Found] = []

    def latest(self, cell: Cell) -> Played | None:
        return next((run for run in reversed(self.runs) if run.cell == cell), None)

    def _settled(self, since: int) -> list[Played]:
        """The runs that stand. An untrusted one does only when its cell has had its attempts since then."""
        doubted = [run.cell for run in self.runs[since:] if not run.trusted]
        return [
            run
            for run in self.runs
            if run.trusted or (doubted.count(run.cell) >= ATTEMPTS and run is self.latest(run.cell))
        ]

    def wanted(self, since: int) -> list[tuple[Cell, Cell]]:
        """Each cell of the matrix that needs a run, with that run's values. Updates `breaking_points`."""
        settled, search = self._settled(since), self.spec.search
        if search is None:
            done = [run.cell for run in settled]
            return [(cell, cell) for cell in self.spec.cells() if cell not in done]
        self.breaking_points = []
        for cell in self.spec.cells():
            verdicts = {
                run.cell[search.key]: run.verdict for run in settled if cell.items() <= run.cell.items()
            }
            self.breaking_points.append(Found(cell=cell, **dict(search.advance(verdicts))))
        open_ = [point for point in self.breaking_points if point.status == "searching"]
        return [(point.cell, point.cell | {search.key: point.next or ""}) for point in open_]

    @property
    def exit_code(self) -> ExitCode:
        states: list[str] = [point.status for point in self.breaking_points]
        if self.spec.search is None:
            states = [run.verdict if (run := self.latest(cell)) else "" for cell in self.spec.cells()]
        return overall(_CODES.get(state, ExitCode.INCONCLUSIVE) for state in states)

    @property
    def cautions(self) -> list[str]:
        found = []
        if len(hosts := sorted({run.host for run in self.runs})) > 1:
            found.append(f"The runs had different hosts, which may move their timing: {'; '.join(hosts)}.")
        builds = {pair for run in self.runs for pair in run.images.items()}
        if len(builds) > len(dict(builds)):
            found.append("An image was not the same in every run; sweep.json has the ids.")
        if any(run.emulated for run in self.runs):
            found.append("Some runs were emulated by qemu: their timing is not the device's.")
        if left := next((run for run in self.runs if run.left_files), None):
            found.append(
                f"{left.run} changed files of yours that its host could not isolate, and later runs "
                "there started from them; its result.json names them."
            )
        return found


def played(cell: Cell, run: SavedRun) -> Played:
    result, scores = run.result, run.result.conditions[run.condition]
    reasons = [
        f"it did not start in {name}" for name, c in result.conditions.items() if c.status == "start_failed"
    ]
    reasons = reasons or [
        f"{gate.text}: {'failed' if gate.verdict == 'fail' else gate.reason}"
        for gate in result.gates
        if gate.verdict == result.verdict != "pass"
    ]
    if result.arm_check is not None and result.arm_check.status == "failed":
        reasons.append(result.arm_check.summary)
    services = run.plan.conditions[run.condition].services
    ids = {
        service.image: run.manifest.images.get(f"{run.condition}/{key}") for key, service in services.items()
    }
    return Played(
        cell=cell,
        run=run.path.name,
        verdict=result.verdict,
        trusted=distrust(result) is None,
        reason=result.doubts[0].text
        if result.doubts and result.verdict != "fail"
        else "; ".join(reasons) or None,
        metrics={metric: Reading.of(metric, [scores]) for metric in METRICS},
        emulated=scores.emulated,
        host=f"{run.manifest.host.get('cpu', 'unknown')}, {run.manifest.host.get('cores', '?')} cores",
        images={name: image for name, image in ids.items() if name and image},
        left_files=bool(result.files_left),
    )
