"""Plays one scenario on a real board, and again with that board emulated."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from testbed.controller.placement import engine
from testbed.controller.session import Observer, run_plan
from testbed.errors import ExitCode, InputError, require_unused
from testbed.experiments.comparing.repeats import overall
from testbed.experiments.comparing.side_by_side import SideBySide, side_by_side
from testbed.experiments.series import series_folder
from testbed.history.folder import RunFolder
from testbed.plan import SEVERE, STRESSED, Condition, Plan
from testbed.rig.engine import arch_name, engine_address
from testbed.scoring.result import Result
from testbed.spec.disk import Disk
from testbed.spec.hardware import HOST, Hardware
from testbed.spec.quantities import format_size
from testbed.spec.topology import DEVICE


def play_both(
    plan: Plan, scenario: Path, board: str, out: Path | None, observer: Observer
) -> tuple[Path, SideBySide | None, ExitCode]:
    """`board` is its engine's address. There is nothing to compare unless both runs came to their end."""
    board = board if "://" in board else f"ssh://{board}"
    # `severe` is another device, or a worse day, and no test of the emulation.
    plan = plan.model_copy(update={"conditions": {n: c for n, c in plan.conditions.items() if n != SEVERE}})
    device = _device_of(plan.conditions[STRESSED])
    require_unused(out, "a run")
    if engine_address().url == board:
        raise InputError(f"the board cannot also emulate itself; unset {engine_address().named_by}")
    with _engine_at(board):  # Both must answer before either plays.
        facts = engine().info
    cautions = _cautions(device, facts, engine().info)

    folder, results = series_folder(out, f"{plan.name[:40]}-board"), list[Result]()
    sides = (("board", board, unemulated(plan, facts["Architecture"])), ("emulated", None, plan))
    try:
        for name, address, played in sides:
            observer.say(f"On {facts['Name']}" if address else f"Emulated, as {device.label}")
            with _engine_at(address):
                results.append(run_plan(played, scenario, folder / name, observer, discard_writes=True)[1])
            if results[-1].status != "complete":
                for doubt in results[-1].doubts:
                    observer.say(f"Stopped: {doubt.text}")
                return folder, None, results[-1].exit_code
    finally:
        if out is None:
            with suppress(OSError):  # If it is empty.
                folder.rmdir()
    both = side_by_side(results[1], results[0], cautions)
    RunFolder(folder).write("board.json", both.model_dump_json(indent=1) + "\n")
    return folder, both, overall(result.exit_code for result in results)


def _device_of(condition: Condition) -> Hardware:
    sites = condition.sites_named(DEVICE)
    if len(sites) > 1:
        raise InputError(f"one board cannot be {len(sites)} devices; add --set sites.{DEVICE}.count=1")
    hardware = condition.sites[sites[0]].hardware
    if hardware is None or hardware.preset == HOST:
        raise InputError('the scenario emulates no device; name the board\'s kind, as in --profile "pi 4"')
    for name, service in condition.services.items():
        if service.command and not service.is_container:
            raise InputError(f"services.{name}: a local process cannot run on the board; give it an image")
    if not any(service.is_container and service.site in sites for service in condition.services.values()):
        raise InputError(f"no container runs on the site {DEVICE}, so the board would have nothing to do")
    return hardware


def unemulated(plan: Plan, machine: str) -> Plan:
    """With the device's speed, cores and memory left to the engine's host, whose processor is `machine`."""
    stressed = plan.conditions[STRESSED]
    (site,), device = stressed.sites_named(DEVICE), _device_of(stressed)
    is_pressed = any(site in fault.spec.needs().bounded_memory for fault in stressed.faults)
    own = Hardware(
        preset=HOST,
        label="the real board",
        # A fault that takes a share of the memory or the disk needs them to have a size.
        memory=device.budget if is_pressed else None,
        disk=Disk(size=device.disk.size) if device.disk and device.disk.size else None,
        power=device.power,
        battery=device.battery,
    )

    def on_the_board(condition: Condition) -> Condition:
        sites, services = dict(condition.sites), dict(condition.services)
        if sites[site].hardware is not None:
            sites[site] = sites[site].model_copy(update={"hardware": own})
        for name, service in services.items():
            if service.arm_image and arch_name(machine).startswith("arm"):
                services[name] = service.model_copy(update={"image": service.arm_image, "build": None})
        return condition.model_copy(update={"sites": sites, "services": services})

    conditions = {name: on_the_board(condition) for name, condition in plan.conditions.items()}
    profile = plan.profile.model_copy(update={"hardware": own})
    return plan.model_copy(update={"conditions": conditions, "profile": profile})


def _cautions(device: Hardware, board: dict[str, str], usual: dict[str, str]) -> list[str]:
    """From what each engine says of its host."""
    arch, cores, memory = arch_name(board["Architecture"]), int(board["NCPU"]), int(board["MemTotal"])
    unlike = {
        f"is {arch}, not {device.arch}": device.arch not in (None, arch),
        f"has {cores} cores, not {device.cores}": device.cores not in (None, cores),
        # Firmware and the kernel hide some.
        f"has {format_size(memory)}, not {format_size(device.memory or 0)}": not (
            0.7 <= memory / (device.memory or memory) <= 1.1
        ),
    }
    cautions = []
    if differences := [text for text, differs in unlike.items() if differs]:
        cautions.append(f"The board is not the device that was emulated: it {'; it '.join(differences)}.")
    if all(board.get(fact) == usual.get(fact) for fact in ("Name", "DockerRootDir", "MemTotal")):
        cautions.append("Both addresses lead to one machine, so this says nothing of a real board.")
    return cautions


@contextmanager
def _engine_at(address: str | None) -> Iterator[None]:
    """Through the variable, which the `docker` command reads too. None leaves the usual one."""
    before = os.environ.get("DOCKER_HOST")
    if address is not None:
        os.environ["DOCKER_HOST"] = address
    try:
        yield
    finally:
        os.environ.pop("DOCKER_HOST", None)
        if before is not None:
            os.environ["DOCKER_HOST"] = before
