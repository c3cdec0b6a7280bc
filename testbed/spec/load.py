"""A load: the requests to send, when, and how to read the replies."""

from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import BeforeValidator, Field, model_validator

from testbed.spec.arrivals import Burst, Ramp, Replay, RequestRate
from testbed.spec.base import ExistingPath, Name, Problem, as_list
from testbed.spec.harder import Harder
from testbed.spec.judging import Judging
from testbed.spec.quantities import Duration, PositiveDuration
from testbed.spec.requests import (
    CA_NEEDS_TLS,
    MOST_STEPS,
    NO_MQTT_REPLY,
    PLACEHOLDER,
    RequestKeys,
    Retry,
    Step,
    text_or,
)
from testbed.spec.suggest import unknown
from testbed.spec.transports import check_keys
from testbed.spec.urls import AnyUrl, transport_of, uses_tls
from testbed.spec.verify import Verify

MOST_REQUESTS = 1_000_000  # For one load in one condition, warm-up included.
MOST_TURNS = 100

Spacing = Literal["poisson", "even"]
_HANDED_DOWN = ("headers", "model", "ca")
_OF_ONE_REQUEST = ("url", *(name for name in RequestKeys.model_fields if name not in _HANDED_DOWN))
_OF_A_SCHEDULE = ("rate", "arrivals", "ramp", "bursts", "steps", "connection", "retry", "dataset", "verify")


def _turns(turns: object) -> object:
    if isinstance(turns, str) and not PLACEHOLDER.fullmatch(turns):
        raise ValueError('give a list, or a field alone that holds one, as in "{{ turns }}"')
    for index, turn in enumerate(turns if isinstance(turns, list) else ()):
        for key in turn if isinstance(turn, dict) else ():
            if key not in ("input", "expected"):
                raise Problem(unknown("key", str(key), ("input", "expected")), index, key)
    return turns


class Load(Judging, RequestKeys):
    name: Name = Field("load", description="Each of several loads needs its own")
    site: Name = Field(
        "device", alias="from", description="The site that sends. The generator is outside that site's budget"
    )
    url: AnyUrl | None = Field(
        None,
        description="`http`, [`ws`](websocket.md), [`grpc`](grpc.md) or [`mqtt`](mqtt.md), with an `s` "
        "for TLS. The host is a service's name or alias. Default: required, except with "
        "`steps` or `locustfile`",
    )
    steps: Annotated[list[Step], Field(min_length=1, max_length=MOST_STEPS)] | None = Field(
        None,
        description="[Several requests](traffic.md#steps) in place of one. They take the load's "
        "`headers`, `model` and `ca` unless they replace them",
    )
    turns: Annotated[str | list[Any] | None, BeforeValidator(_turns)] = Field(
        None,
        description="What the user says in [each turn](sessions.md): a list, or a `{{ field }}` that "
        "holds one",
    )
    pause: Duration | None = Field(None, description="The user's own time between turns")
    cookies: bool = Field(True, description="Whether each user keeps those that it is given")
    connection: Literal["new", "reuse"] = Field("new", description="`new` for each request, or `reuse`")
    retry: Retry | None = Field(
        None, description="[How the client retries](load.md#retries). Default: nothing is sent twice"
    )
    rate: Annotated[RequestRate | None, Harder.HIGHER] = Field(
        None, description="Such as `2/s` or `30/min`. Default: required, except with a trace or `locustfile`"
    )
    arrivals: Annotated[Spacing | Replay, text_or(Replay, Spacing)] = Field(
        "poisson",
        description="`poisson`, `even` (at 0, 1/rate, ... before `duration`), or [recorded "
        "times](traffic.md#replaying-a-log)",
    )
    ramp: Ramp | None = Field(
        None, description="Takes the rate to another in a straight line, and then keeps it steady"
    )
    bursts: Annotated[list[Burst], Field(max_length=100), BeforeValidator(as_list, Burst | list[Burst])] = (
        Field([], description="Times with another rate. One above `rate` [is a fault](faults.md#burst)")
    )
    deadline: Annotated[PositiveDuration, Harder.LOWER] = Field(
        30, description="For the whole answer, name lookup and retries included"
    )
    verify: Verify | None = Field(
        None, description="Checks [what became of each write](faults.md#store-and-forward)"
    )
    locustfile: ExistingPath | None = Field(
        None,
        description="[Your own Locust file](traffic.md#your-own-locustfile), in place of the requests "
        "and their schedule",
    )
    users: Annotated[int | None, Harder.HIGHER] = Field(
        None, ge=1, le=10_000, description="For `locustfile`. Default: `1`"
    )

    @model_validator(mode="after")
    def _keys_fit_together(self) -> Self:
        if self.locustfile is not None:
            decided = {*RequestKeys.model_fields, *_OF_A_SCHEDULE, "turns", "pause", "cookies"}
            self._refuse(sorted(decided), "the locustfile decides what is sent and when, so leave this out")
            return self
        self._refuse(["users"], "is only for a `locustfile`; other loads have a `rate`")
        if self.steps is not None:
            self._refuse(list(_OF_ONE_REQUEST), "with `steps`, this belongs in a step")
        elif self.url is None:
            raise Problem("the key 'url' is missing", "url")
        else:
            self.check_fits(self.url)
        self._check_transports(self.as_steps())
        self._check_session(self.as_steps())
        if all(step.protocol == "http" for step in self.as_steps()):
            self._refuse(["model"], "needs a `protocol`, such as openai-chat")
        if not any(map(uses_tls, self.urls() + ([self.verify.url] if self.verify else []))):
            self._refuse(["ca"], CA_NEEDS_TLS)
        if isinstance(self.arrivals, Replay):
            self._refuse(["ramp", "bursts"], "the trace decides when requests start, so leave this out")
            if self.arrivals.paths and not self._is_one_plain_request():
                raise Problem("`paths` needs one plain HTTP request, whose `url` has no path", "arrivals")
        elif self.rate is None:
            raise Problem("the key 'rate' is missing", "rate")
        return self

    def _is_one_plain_request(self) -> bool:
        url = urlsplit(self.url or "")
        is_plain = url.scheme in ("http", "https") and self.protocol == "http"
        return is_plain and url.path in ("", "/") and not url.query

    def _check_transports(self, steps: list[Step]) -> None:
        if transport_of(steps[-1].url) == "mqtt":
            self._refuse(["answer", "score", "correct", "against"], NO_MQTT_REPLY)
        if len({transport_of(step.url) for step in steps}) == 1:  # Then the load's headers are for that one.
            check_keys({"headers": self.headers}, steps[0].url)
        if steps[-1].sends_audio:
            self._refuse(
                ["answer"], "the answer is the transcript; `stream.text` says where a message has it"
            )
        if all(step.sends_audio and transport_of(step.url) == "websocket" for step in steps):
            self._refuse(["connection"], "each clip has a WebSocket of its own")

    def _check_session(self, steps: list[Step]) -> None:
        if self.turns is None:
            self._refuse(["pause"], "is the time between `turns`; a step takes a `pause` of its own")
        if steps[-1].expected is not None:
            reason = "the last step is held to the row's `expected`, or to its turn's"
            raise Problem(reason, "steps", len(steps) - 1, "expected")
        if all(transport_of(step.url) != "http" for step in steps):
            self._refuse(["cookies"], "only an http or https reply sets one")
        if self.turns is not None and steps[-1].sends_audio:
            raise Problem("are texts, so they cannot be sent as `audio`", "turns")

    def step_name(self, place: int) -> str:
        """Of the step or turn that a request plays at this place, counting from 0."""
        steps = self.as_steps()
        if self.turns is not None and place >= len(steps) - 1:
            return f"turn {place - len(steps) + 2}"
        return steps[place].name or str(place + 1)

    def _refuse(self, names: list[str], reason: str) -> None:
        for name in names:
            field = type(self).model_fields[name]
            if getattr(self, name) != field.default:
                raise Problem(reason, field.alias or name)

    @property
    def transcribes(self) -> bool:
        last = self.steps[-1] if self.steps else self
        return super().transcribes or last.protocol.endswith("transcription") or last.sends_audio

    def as_steps(self) -> list[Step]:
        """What one request consists of. Steps take the load's `headers`, `model` and `ca`."""
        if self.locustfile is not None:
            return []
        if self.steps is None:
            return [Step.model_construct(**{k: getattr(self, k) for k in (*RequestKeys.model_fields, "url")})]
        return [step.model_copy(update=self._handed_down(step)) for step in self.steps]

    def _handed_down(self, step: Step) -> dict[str, object]:
        own = {name.lower() for name in step.headers} | ({"content-type"} if step.files else set())
        headers = {name: value for name, value in self.headers.items() if name.lower() not in own}
        return {
            "headers": headers | step.headers,
            "model": step.model or self.model,
            "ca": step.ca or self.ca,
        }

    def urls(self) -> list[str]:
        """Every URL that this load may ask for; each one's host must be a service."""
        return [self.url] if self.url is not None else [step.url for step in self.as_steps()]
