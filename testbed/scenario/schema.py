"""The scenario file's top level."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from testbed.faults.kinds import FaultSpec
from testbed.scenario.compose import with_compose_keys
from testbed.spec.base import Model, Name, Text, as_list
from testbed.spec.card import Application, Card, Weights
from testbed.spec.document import SWITCHES
from testbed.spec.links import LinkSpec
from testbed.spec.load import Load
from testbed.spec.metrics import METRICS
from testbed.spec.numbers import as_number
from testbed.spec.prepare import PrepareStep
from testbed.spec.quantities import Duration, PositiveDuration
from testbed.spec.requests import MOST_STEPS, SetupStep
from testbed.spec.services import Service
from testbed.spec.sites import SiteSpec


def _or_empty(value: object) -> object:
    return {} if value is None else value


def _items(value: object) -> object:
    return [] if value is None else as_list(value)


def _switched(value: object) -> object:
    switch = SWITCHES.get(str(value).lower())  # It is text if a variable gave it.
    return value if switch is None else {} if switch else None


class ReferenceSpec(Model):
    duration: PositiveDuration | None = None


class Scenario(Model):
    version: Annotated[Literal[1], BeforeValidator(as_number)] = 1
    name: Text | None = Field(None, max_length=200, description="Default: the file's stem")
    seed: int = 0
    application: Application = "other"
    profile: Text | None = Field(None, description='A phrase such as "3G intermittent, 2 GB ARM", or a file')
    sites: dict[Name, Annotated[SiteSpec, BeforeValidator(_or_empty)]] = {}
    links: dict[Name, Annotated[LinkSpec, BeforeValidator(_or_empty)]] = {}
    services: dict[Name, Service] = Field(min_length=1)
    # The import has turned it into `services` before this model is read.
    compose: str | list[str] | None = Field(
        None, description="A Compose file or its folder, or a list of files to merge"
    )
    prepare: Annotated[list[PrepareStep], BeforeValidator(_items)] = []
    setup: Annotated[list[SetupStep], Field(max_length=MOST_STEPS), BeforeValidator(_items)] = []
    load: Annotated[list[Load], Field(min_length=1), BeforeValidator(as_list, Load | list[Load])]
    warmup: Duration = 0
    duration: PositiveDuration
    timeline: Annotated[list[FaultSpec], BeforeValidator(_items)] = []
    expect: Annotated[list[str], BeforeValidator(_items)] = Field(
        [], description=f"Gates, such as `success_rate >= 80% during blackout`, on: {', '.join(METRICS)}"
    )
    reference: Annotated[ReferenceSpec | None, BeforeValidator(_switched, bool | ReferenceSpec)] = (
        ReferenceSpec()
    )
    severe: dict[str, Any] | None = Field(None, description="Overrides that make a third, harder condition")
    card: Card = Card()
    weights: Weights = Weights()


def json_schema() -> dict[str, Any]:
    schema = with_compose_keys(Scenario.model_json_schema())
    for definition in (schema, *schema["$defs"].values()):
        if definition.get("additionalProperties") is False:
            definition["patternProperties"] = {"^x-": {}}
    return {"$schema": "https://json-schema.org/draft/2020-12/schema"} | schema
