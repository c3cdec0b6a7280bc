"""The keys of a load that say what is asked, and how the answers are judged."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field

from testbed.scenario.base import ExistingPath, Model, Text
from testbed.scenario.gates import parse_correct
from testbed.scenario.markers import JsonPath, Markers


def _correct(text: str) -> str:
    parse_correct(text)
    return text


class Judging(Model):
    dataset: ExistingPath | None = None
    answer: JsonPath | None = None
    score: Literal["contains", "exact", "f1"] = "contains"
    correct: Annotated[Text, AfterValidator(_correct)] | None = Field(
        None, description="What counts as right under a graded score, as in >= 50%"
    )
    fallback: Markers = []
    declined: Markers = []

    def unperturbed(self) -> Self:
        """The same load on its rows as they are in the dataset."""
        return self.model_copy(update={"perturb": []})
