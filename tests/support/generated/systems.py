"""A generated system from start to end: its folder, its simulated run, and the truth of a real one."""

import json
from collections import defaultdict
from pathlib import Path

from testbed.history.folder import HistoryWriter, RunFolder
from testbed.history.manifest import Manifest
from testbed.scenario.resolve import load_plan
from tests.support.generated.gates import draw_gates
from tests.support.generated.parts import draw_design
from tests.support.generated.scenario import service_names, write_scenario
from tests.support.generated.simulation import Simulation
from tests.support.generated.truth import Truth


class GeneratedSystem:
    def __init__(self, seed: int, folder: Path):
        self.design = design = draw_design(seed)
        self.rehearsal = Simulation(design, load_plan(write_scenario(design, folder)).conditions["stressed"])
        self.gates = draw_gates(design, self.rehearsal.truth)
        self.scenario = write_scenario(design, folder, self.gates)

    def simulate(self) -> Path:
        """Saves the rehearsal as a run."""
        plan, folder = load_plan(self.scenario), RunFolder(self.scenario.with_name("run"))
        for name, condition in plan.conditions.items():
            played = self.rehearsal if name == "stressed" else Simulation(self.design, condition)
            with HistoryWriter(folder, name) as writer:
                for event in played.history:
                    writer.write(event)
        manifest = Manifest(run_id="simulated", started="", status="complete", scenario="", plan=plan)
        folder.write("manifest.json", manifest.model_dump_json())
        return folder.path


def truth_of_run(design, run: Path) -> Truth | None:
    """None if the load never began."""
    folder = RunFolder(run)
    events = defaultdict(list)
    for event in folder.read_history("stressed"):
        events[event["type"]].append(event)
    if not events["request"] or not events["end"]:
        return None
    zero = events["timeline"][0]["t"]
    lines = {
        name: [(t, json.loads(line)) for t, line in folder.read_log("stressed", name) if line.startswith("{")]
        for name in service_names(design)
    }
    # The rig stamps a line a little after the service did, so the least difference relates their clocks.
    shift = min(t - record["t"] for own in lines.values() for t, record in own) - zero
    logs = {name: [record | {"t": record["t"] + shift} for _, record in own] for name, own in lines.items()}
    due = {event["id"]: event["at"] for event in sorted(events["request"], key=lambda event: event["at"])}
    return Truth(design, due, logs, events["end"][0]["t"] - zero)
