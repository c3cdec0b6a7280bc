from enum import StrEnum
from typing import Annotated

import typer


class Kind(StrEnum):
    SCENARIO = "scenario"
    PROFILE = "profile"


def schema(kind: Annotated[Kind, typer.Argument(help="Which file's schema.")] = Kind.SCENARIO) -> None:
    """Print the JSON Schema of a scenario file, for editors, or of profile.json."""
    import json

    from testbed.scenario.schema import json_schema
    from testbed.spec.profile import profile_schema

    print(json.dumps(profile_schema() if kind is Kind.PROFILE else json_schema(), indent=2))
