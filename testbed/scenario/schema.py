"""The scenario file's top level."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from testbed.faults.kinds import FaultSpec
from testbed.scenario.compose import with_compose_keys
from testbed.spec.base import Model, Name, Text, as_list
from testbed.spec.card import Application, Card, Weights
from testbed.spec.document import SWITCHES
from testbed.spec.exploring import Exploring
from testbed.spec.links import LinkSpec
from testbed.spec.load import Load
from testbed.spec.metrics import METRICS
from testbed.spec.numbers import as_number
from testbed.spec.prepare import PrepareStep
from testbed.spec.quantities import Duration, PositiveDuration
from testbed.spec.requests import MOST_STEPS, SetupStep
from testbed.spec.services import Service
from testbed.spec.sites import SiteSpec

_DEMANDS = ("required", "anyOf")


def _or_empty(value: object) -> object:
    return {} if value is None else value


def _items(value: object) -> object:
    return [] if value is None else as_list(value)


def _switched(value: object) -> object:
    switch = SWITCHES.get(str(value).lower())  # It is text if a variable gave it.
    return value if switch is None else {} if switch else None


class ReferenceSpec(Model):
    duration: PositiveDuration | None = Field(None, description="Shortens it. Default: `duration`")


class Extends(Model):
    """Another scenario, as `testbed run FILE --profile PHRASE --set A.B=VALUE` would read it."""

    file: Text = Field(description="From this file")
    profile: Text | None = Field(None, description="As `--profile`")
    settings: Annotated[list[str], BeforeValidator(_items)] = Field(
        [], alias="set", description="Each as `--set`"
    )


class Scenario(Model):
    # The reader has put that scenario's keys in its place before this model is read.
    extends: Annotated[
        Text | Extends | None, Field(description="[A scenario to build on](scenarios.md#building-on-another)")
    ] = None
    version: Annotated[Literal[1], BeforeValidator(as_number)] = Field(1, description="Of the file's format")
    name: Text | None = Field(
        None, max_length=200, description="For reports and the run's folder. Default: the file's stem"
    )
    seed: int = Field(0, description="Decides the times of requests, their rows, and all else that is drawn")
    application: Application = Field(
        "other",
        description="Chooses the card's metrics and weights, and helps to [pace ONNX "
        "Runtime](speed.md#kinds-of-work)",
    )
    profile: Text | None = Field(
        None,
        description="A phrase such as `3G intermittent, 2 GB ARM`, or a saved `profile.json`. Default: "
        "no shaping and no limits",
    )
    sites: dict[Name, Annotated[SiteSpec, BeforeValidator(_or_empty)]] = Field(
        {}, description="By name, merged over the profile. `device` and `cloud` are always there"
    )
    links: dict[Name, Annotated[LinkSpec, BeforeValidator(_or_empty)]] = Field(
        {}, description="By name, merged over the profile. `uplink` is always there"
    )
    services: dict[Name, Service] = Field(
        min_length=1, description="The system, by name. `compose` may give them"
    )
    # The import has turned it into `services` before this model is read.
    compose: str | list[str] | None = Field(
        None, description="A [Compose file](compose.md) or its folder, or a list of files to merge"
    )
    prepare: Annotated[list[PrepareStep], BeforeValidator(_items)] = Field(
        [], description="Commands that [fill volumes](your-system.md#models-and-indexes), once a run"
    )
    setup: Annotated[list[SetupStep], Field(max_length=MOST_STEPS), BeforeValidator(_items)] = Field(
        [], description="Requests to send before each condition"
    )
    load: Annotated[list[Load], Field(min_length=1), BeforeValidator(as_list, Load | list[Load])] = Field(
        description="One load, or a list of named ones"
    )
    warmup: Duration = Field(0, description="Load that is sent first, and not scored")
    duration: PositiveDuration = Field(description="For which requests are scheduled")
    timeline: Annotated[list[FaultSpec], BeforeValidator(_items)] = Field(
        [], description="A list of [faults](faults.md)"
    )
    expect: Annotated[list[str], BeforeValidator(_items)] = Field(
        [], description="[Gates](scoring.md#gates), such as `success_rate >= 80% during blackout`"
    )
    reference: Annotated[ReferenceSpec | None, BeforeValidator(_switched, bool | ReferenceSpec)] = Field(
        ReferenceSpec(),
        description="The [condition](scenarios.md#conditions) with no limits or shaping. `false` leaves"
        " it out. Default: `true`",
    )
    severe: dict[str, Any] | None = Field(None, description="Overrides that make a third, harder condition")
    explore: Exploring = Field(
        Exploring(), description="What `testbed explore` [may try](explore.md#limiting-the-search)"
    )
    card: Card = Field(Card(), description="What [the card](card.md) says of the system")
    weights: Weights = Field(
        Weights(),
        description="Of the suitability score: some as shares, or all five on any scale. Default: the "
        "application's",
    )


def json_schema() -> dict[str, Any]:
    schema = with_compose_keys(Scenario.model_json_schema())
    schema["properties"]["expect"]["description"] += f", on: {', '.join(METRICS)}"
    for definition in (schema, *schema["$defs"].values()):
        if definition.get("additionalProperties") is False:
            definition["patternProperties"] = {"^x-": {}}
    # The scenario that is extended has the keys that any must have.
    schema |= {"if": {"required": ["extends"]}, "else": {k: schema.pop(k) for k in _DEMANDS if k in schema}}
    return {"$schema": "https://json-schema.org/draft/2020-12/schema"} | schema
