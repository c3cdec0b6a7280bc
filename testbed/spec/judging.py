"""The keys of a load that say what is asked, and how the answers are judged."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo, model_validator

from testbed.spec.base import ExistingPath, Model, Problem, Text, absolute, as_list, is_resolved
from testbed.spec.gates import parse_correct
from testbed.spec.perturbations import CodeSwitch, Noise, Perturbations
from testbed.spec.quantities import PositiveDuration
from testbed.spec.requests import Headers
from testbed.spec.rules import JsonPath, Rules
from testbed.spec.suggest import unknown
from testbed.spec.urls import Url

DEFAULT_SCORE = "facts"
SCORES = (DEFAULT_SCORE, "contains", "exact", "f1", "wer", "cer", "bleu", "chrf", "label", "judge")


def _correct(text: str) -> str:
    parse_correct(text)
    return text


def _score(text: str, info: ValidationInfo) -> str:
    if text.lower() in SCORES:
        return text.lower()
    file, _, function = text.rpartition(":")
    if not file.endswith(".py") or not function.isidentifier():
        raise ValueError(unknown("score", text, [*SCORES, "file.py:function"]))
    path = absolute(file, info)
    if not is_resolved(info) and not Path(path).is_file():
        raise ValueError(f"{path} does not exist (paths are relative to the scenario file)")
    return f"{path}:{function}"


class JudgeEndpoint(Model):
    url: Url = Field(
        description="An OpenAI-style chat endpoint as your own machine reaches it, such as "
        "`http://localhost:11434/v1`. It is no service of the scenario, and meets no fault"
    )
    model: Text = Field(min_length=1, description="The one to ask there")
    headers: Headers = Field({}, description="Sent with each request. Their values are never saved")
    timeout: PositiveDuration = Field(60, description="For each request")
    concurrency: int = Field(4, ge=1, le=64, description="Requests at a time")


class Judging(Model):
    dataset: ExistingPath | None = Field(
        None, description="[Rows](datasets.md) for the templates, with any `expected` answers"
    )
    columns: dict[str, Text] = Field(
        {}, description="Fields made from the dataset's own: a name, or text such as `images/{{ id }}.png`"
    )
    perturb: Perturbations = Field([], description="Changes to the rows' input, applied in order")
    group_by: Annotated[list[Text], BeforeValidator(as_list, str | list[str]), Field(max_length=20)] = Field(
        [], description="Fields that make [subgroups](scoring.md#subgroups)"
    )
    answer: JsonPath | None = Field(
        None, description="The JSONPath of the answer in a reply. Default: [guessed](answers.md)"
    )
    score: Annotated[str, AfterValidator(_score)] = Field(
        DEFAULT_SCORE,
        description=f"[Task score](answers.md): `{'`, `'.join(SCORES)}`, or `file.py:function`",
    )
    correct: Annotated[Text, AfterValidator(_correct)] | None = Field(
        None,
        description="What counts as right under a graded score, as in `>= 50%`. Default: [the score's "
        "own](answers.md)",
    )
    judge: JudgeEndpoint | None = Field(None, description="The model that `score: judge` asks")
    against: Literal["expected", "reference"] = Field(
        "expected",
        description="What answers are held to: the rows' `expected`, or the `reference` condition's answers",
    )
    fallback: Rules = Field([], description="Rules that mark a reply as a fallback's")
    declined: Rules = Field([], description="Rules that mark a request as declined, as a 429 or a 503 does")

    @model_validator(mode="after")
    def _has_rows(self) -> Self:
        needs_rows = {
            "columns": self.columns,
            "perturb": self.perturb,
            "against": self.against == "reference",
        }
        for key, given in needs_rows.items():
            if given and self.dataset is None:
                raise Problem("needs a `dataset`", key)
        return self

    @model_validator(mode="after")
    def _judge_goes_with_its_score(self) -> Self:
        if self.score == "judge" and self.judge is None:
            raise Problem("needs a `judge`, such as {url: http://localhost:11434/v1, model: NAME}", "score")
        if self.judge is not None and self.score != "judge":
            raise Problem("is only asked under `score: judge`", "judge")
        if self.judge is not None and self.correct is not None:
            raise Problem("a judge says right or wrong, so leave this out", "correct")
        return self

    @model_validator(mode="after")
    def _correct_faces_the_right_way(self) -> Self:
        op = parse_correct(self.correct).op if self.correct else "=="
        if self.score in ("wer", "cer") and op.startswith(">"):
            raise Problem(f"{self.score} counts errors, so lower is better: write it as <= 30%", "correct")
        if self.score not in ("wer", "cer") and op.startswith("<"):
            raise Problem("under this score higher is better: write it as >= 50%", "correct")
        return self

    @property
    def transcribes(self) -> bool:
        """Whether its answers are transcripts, so that an empty one can be right."""
        return self.score in ("wer", "cer")

    def unperturbed(self) -> Self:
        """The same load on its rows as they are in the dataset."""
        return self.model_copy(update={"perturb": []})

    def input_files(self) -> list[str]:
        """The files and folders that decide what is asked and how it is judged."""
        sources = [spec.file for spec in self.perturb if isinstance(spec, Noise | CodeSwitch)]
        return [path for path in (self.dataset, *sources, self.score.rpartition(":")[0]) if path]
