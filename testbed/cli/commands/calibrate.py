from pathlib import Path
from typing import Annotated

import typer

from testbed.cli.console import say
from testbed.cli.options import JsonOption
from testbed.errors import InputError

_OUT_HELP = "Also save this machine as a hardware preset, for `hardware: FILE.json`."
_UNSHOWN = {"probe", "product_probe", "flags"}


def calibrate(
    out: Annotated[Path | None, typer.Option(metavar="FILE.json", help=_OUT_HELP)] = None,
    as_json: JsonOption = False,
) -> None:
    """Measure this host's speed, and print how much slower each preset's cores are."""
    import json

    from testbed.controller.calibration import calibrate_host
    from testbed.controller.host_preset import preset_of
    from testbed.controller.placement import engine_is_elsewhere
    from testbed.spec.hardware import Speed
    from testbed.spec.presets import device_presets

    if out is not None and out.suffix.lower() != ".json":
        raise InputError(f"--out: a scenario knows a preset by its ending, so {out} must end in .json")
    if out is not None and out.exists():
        raise InputError(f"{out} already exists; remove it, or choose another --out")
    host = calibrate_host(lambda message: say(message, stderr=True), engine_is_elsewhere())
    factors = {p.words[0]: host.against(Speed(**p.values["speed"])) for p in device_presets().values()}
    if out is not None:
        try:
            out.write_text(preset_of(host, out.stem).model_dump_json(indent=2) + "\n", encoding="utf-8")
        except OSError as error:
            raise InputError(f"cannot write {out}: {error.strerror}") from error
        say(f"Saved {out}. Name it in a scenario as sites.device.hardware.", stderr=True)
    if as_json:
        slowdowns = {
            name: each.model_dump(include={"general", "inference"}) for name, each in factors.items()
        }
        print(json.dumps({"host": host.model_dump(exclude=_UNSHOWN), "slowdowns": slowdowns}, indent=2))
        return
    say(f"{host.cpu}: about {host.mips:.0f} 7-zip MIPS and {host.gflops:.3g} ResNet-50 GFLOPS a core")
    say(f"It reads {host.bandwidth:.3g} GB of memory a second.\n")
    say(f"{'Times slower':15}{'general':>9}{'inference':>11}")
    for name, each in factors.items():
        say(f"{name:15}{each.general:9.1f}{each.inference:11.1f}")
    say("\nEach service is paced by the kind of code that it runs. Under 1, this host is the slower one.")
