import json

from testbed.cli.console import console
from testbed.cli.options import FolderArgument, JsonOption


def trend(folder: FolderArgument, as_json: JsonOption = False) -> None:
    """List a folder's runs over time, and mark those that have drifted."""
    from testbed.experiments.comparing.terminal import print_trend
    from testbed.experiments.comparing.trend import trend_of

    found = trend_of(folder)
    if as_json:
        print(json.dumps(found.model_dump(mode="json"), indent=2))
    else:
        print_trend(found, console())
