from testbed.cli.console import say
from testbed.cli.options import (
    JsonOption,
    ProfileOption,
    Runtime,
    RuntimeOption,
    ScenarioArgument,
    SeedOption,
    SetOption,
)


def check(
    scenario: ScenarioArgument,
    as_json: JsonOption = False,
    profile: ProfileOption = None,
    seed: SeedOption = None,
    settings: SetOption = None,
    runtime: RuntimeOption = Runtime.DOCKER,
) -> None:
    """Validate a scenario and its data, and print the resolved plan. Needs neither Docker nor root."""
    from testbed.controller.trace_files import read_traces
    from testbed.hiding.secrets import Secrets
    from testbed.report.plans import describe_plan
    from testbed.scenario.resolve import load_plan
    from testbed.workload.input_notes import with_input_notes
    from testbed.workload.prepare import prepare_workloads

    as_processes = runtime is Runtime.PROCESS
    plan = load_plan(scenario, profile=profile, seed=seed, settings=settings or (), as_processes=as_processes)
    workloads = {}
    for name, condition in plan.conditions.items():
        read_traces(condition)
        workloads[name] = prepare_workloads(condition, plan.seed)
    requests = {name: sum(workload.scheduled for workload in own) for name, own in workloads.items()}
    plan = Secrets.of_plan(plan).hide(with_input_notes(plan, workloads))
    if as_json:
        print(plan.model_dump_json(indent=2))
    else:
        say(describe_plan(plan, requests))
