from pathlib import Path
from typing import Annotated

import typer

from testbed.cli.console import say
from testbed.cli.options import JsonOption
from testbed.errors import InputError


def profiles(
    words: Annotated[list[str] | None, typer.Argument(metavar="[PHRASE]", show_default=False)] = None,
    as_json: JsonOption = False,
) -> None:
    """List the link and device presets, or print one deployment profile with its sources."""
    import json

    from testbed.report.plans import describe_presets, describe_profile
    from testbed.spec.profile import preset_profiles, read_profile

    if words:
        try:
            profile = read_profile(" ".join(words), Path())
        except ValueError as error:
            raise InputError(str(error)) from error
        if as_json:
            print(json.dumps(profile.model_dump(mode="json"), indent=2))
        else:
            say(describe_profile(profile))
    elif as_json:
        presets = preset_profiles().items()
        print(json.dumps({kind: [p.model_dump(mode="json") for p in of] for kind, of in presets}, indent=2))
    else:
        say(describe_presets(preset_profiles()))
