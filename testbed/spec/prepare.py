"""`prepare`: commands that fill a service's volumes before any condition."""

from pydantic import Field

from testbed.spec.base import Model, Name, Problem
from testbed.spec.quantities import PositiveDuration
from testbed.spec.services import Command, Service
from testbed.spec.suggest import unknown


class PrepareStep(Model):
    service: Name = Field(description="Whose image, environment and volumes it has")
    command: Command = Field(min_length=1, description="It must exit with 0")
    entrypoint: Command | None = Field(None, description="What runs the command. Default: the service's")
    timeout: PositiveDuration = Field(3600, description="For the command")


def check_prepare(steps: list[PrepareStep], services: dict[str, Service]) -> None:
    for index, step in enumerate(steps):
        if step.service not in services:
            raise Problem(unknown("service", step.service, services), "prepare", index, "service")
        if not services[step.service].is_container:
            problem = (
                "fills a container's volumes, and this service is no container; run the command yourself"
            )
            raise Problem(problem, "prepare", index, "service")
