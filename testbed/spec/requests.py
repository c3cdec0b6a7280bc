"""What to send: one request, or a step among several."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, TypeAdapter, ValidationInfo, model_validator

from testbed.spec.base import ExistingPath, Model, Name, Problem, Text, absolute, is_resolved
from testbed.spec.harder import Harder
from testbed.spec.quantities import Duration, PositiveDuration
from testbed.spec.rules import JsonPath, Rule, header_name
from testbed.spec.streams import StreamKeys
from testbed.spec.suggest import unknown
from testbed.spec.transports import SPEECH_PROTOCOLS, check_keys
from testbed.spec.urls import CONTROL_CHARACTER, AnyUrl, transport_of, uses_tls

PLACEHOLDER = re.compile(r"\{\{ {0,20}(\w[^{}]{0,200})\}\}")
MOST_STEPS = 100
CA_NEEDS_TLS = "is only for an https URL, or another over TLS; without that, no certificate is asked for"
NO_MQTT_REPLY = "a broker's acknowledgement says nothing that could be read; `verify` can subscribe"
_METHODS = ("GET", "POST", "PUT", "PATCH", "DELETE", "HEAD", "OPTIONS", "QUERY")
_MANAGED_HEADERS = {
    "content-length": "it is computed from the body",
    "transfer-encoding": "a body is always sent whole",
    "connection": "use `connection: new` or `connection: reuse`",
}


def _method(method: str) -> str:
    if method.upper() not in _METHODS:
        raise ValueError(unknown("method", method, _METHODS))
    return method.upper()


def _headers(headers: dict[str, str]) -> dict[str, str]:
    seen = set()
    for name, value in headers.items():
        try:
            key = header_name(name).lower()
        except ValueError as error:
            raise Problem(str(error), name) from error
        if key in _MANAGED_HEADERS:
            raise Problem(f"cannot be set: {_MANAGED_HEADERS[key]}", name)
        if key in seen:
            raise Problem("differs from another header's name only in letter case", name)
        if CONTROL_CHARACTER.search(value.strip()):
            raise Problem("a header cannot hold a line break or other control character", name)
        seen.add(key)
    return {name: value.strip() for name, value in headers.items()}


def _file(source: str, info: ValidationInfo) -> str:
    if is_resolved(info) or PLACEHOLDER.fullmatch(source.strip()):
        return source.strip()
    if PLACEHOLDER.search(source):
        raise ValueError('give a path, or a field alone, as in "{{ input }}"')
    path = absolute(source, info)
    if not Path(path).is_file():
        raise ValueError(f"{path} is not a file (paths are relative to the scenario file)")
    return path


def _saved_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z_]\w{0,62}", name):
        raise ValueError("a saved value's name is letters, digits and underscores")
    if name in ("id", "input", "expected"):
        raise ValueError(f"{{{{ {name} }}}} has a meaning of its own; choose another name, such as job")
    return name


def _signs(value: object) -> object:
    signs = value if isinstance(value, list) else [value]
    return [{"json": sign} if isinstance(sign, str) else sign for sign in signs]


def text_or(model: type[Model], text: Any) -> BeforeValidator:
    """Chooses by shape, so that a mistake is not reported once for each side of a union."""
    adapter = TypeAdapter(text)

    def validate(value: object, info: ValidationInfo) -> object:
        if isinstance(value, dict | model):
            return model.model_validate(value, context=info.context)
        return adapter.validate_python(value)

    return BeforeValidator(validate)


Method = Annotated[str, AfterValidator(_method)]
Headers = Annotated[dict[str, Text], AfterValidator(_headers)]
FileSource = Annotated[str, AfterValidator(_file)]  # An absolute path, or a placeholder that gives one.
Signs = Annotated[list[Rule], BeforeValidator(_signs, json_schema_input_type=str | Rule | list[Rule])]
Protocol = Literal[
    "http",
    "openai-chat",
    "ollama-chat",
    "openai-transcription",
    "vosk",
    "sherpa-onnx",
    "deepgram",
    "whisper-live",
]
Encoding = Literal["pcm16", "float32", "mulaw", "alaw", "file"]


class RawFile(Model):
    file: FileSource = Field(description="A field or a path, whose bytes are sent")


class Audio(Model):
    """A clip that is sent as it is spoken. What is None is the protocol's to say."""

    file: FileSource = Field("{{ input }}", description="A field, or a path. WAV, FLAC, Ogg, MP3 or AIFF")
    encoding: Encoding | None = Field(
        None,
        description="`pcm16`, `float32`, `mulaw` or `alaw`, all mono and with no header. `file` sends "
        "the file's own bytes, evenly over its length. Default: `pcm16`",
    )
    sample_rate: int = Field(16_000, ge=4000, le=192_000, description="Clips are resampled to it")
    chunk: PositiveDuration = Field(0.1, description="The sound in each message")
    message: dict[str, Any] | None = Field(
        None, description="JSON to carry each `{{ chunk }}`, in base64. Default: binary messages"
    )
    end: Any = Field(
        None, description="Text or JSON to send after the clip. Default: [by the server](websocket.md#speech)"
    )
    wait: Duration | None = Field(
        None,
        description="Holds `end` back until the transcript has not changed for this long, for a server "
        "that drops what it has not yet transcribed. An outage longer than this cuts the "
        "transcript short",
    )

    @model_validator(mode="after")
    def _can_be_sent(self) -> Self:
        if self.chunk < 0.01:
            raise Problem("must be at least 10ms", "chunk")
        if self.encoding == "file" and self.sample_rate != type(self).model_fields["sample_rate"].default:
            raise Problem("`encoding: file` sends the file as it is, at its own rate", "sample_rate")
        return self


def _audio(value: object) -> object:
    return {"file": value} if isinstance(value, str) else value


class FromHeader(Model):
    header: Annotated[str, AfterValidator(header_name)] = Field(
        description="The header to save. `Set-Cookie` gives its first `name=value`"
    )


class Retry(Model):
    attempts: int = Field(3, ge=1, le=100, description="In all, the first included")
    backoff: Duration = Field(0, description="The wait before the second attempt; it doubles each time")
    timeout: PositiveDuration | None = Field(None, description="For each attempt. Default: only the deadline")


class RequestKeys(Model):
    """The keys that a load and a step share."""

    method: Method | None = Field(None, description="Of HTTP. Default: `POST` with a body, else `GET`")
    headers: Headers = Field({}, description="Any but `Content-Length`, `Transfer-Encoding` and `Connection`")
    json_body: Any = Field(
        None,
        alias="json",
        description="The body, as JSON. Of the four bodies, only `form` and `files` go together",
    )
    form: dict[str, Text] | None = Field(None, description="The body, as a form")
    files: dict[str, FileSource] | None = Field(
        None, description="[Files](protocols.md#sending-files) to send as multipart, beside `form`"
    )
    body: Annotated[Text | RawFile, text_or(RawFile, Text)] | None = Field(
        None, description="The body, as text or from a file"
    )
    protocol: Protocol = Field("http", description="[The API](protocols.md) that is spoken")
    model: Text | None = Field(None, description="The one that a `protocol` asks for")
    stream: Annotated[StreamKeys | bool, text_or(StreamKeys, bool)] | None = Field(
        None,
        description="How to read [an app's own stream](streams.md#an-apps-own-events). `false` reads it"
        " as plain text. Default: as in common use",
    )
    ca: ExistingPath | None = Field(None, description="Certificates to trust, in PEM")
    audio: Annotated[Audio, BeforeValidator(_audio, json_schema_input_type=str | Audio)] | None = Field(
        None, description="A clip to send [as it is spoken](websocket.md#speech)"
    )
    redirects: bool = Field(True, description="Whether [they are followed](sessions.md)")
    proto: ExistingPath | None = Field(
        None, description="For [gRPC](grpc.md): a `.proto` file, or a descriptor set. Default: reflection"
    )
    qos: int | None = Field(None, ge=0, le=2, strict=True, description="For [MQTT](mqtt.md). Default: `1`")

    @property
    def sends_audio(self) -> bool:
        return self.audio is not None or self.protocol in SPEECH_PROTOCOLS

    def check_fits(self, url: str) -> None:
        fields = RequestKeys.model_fields.items()
        given = {f.alias or name: value for name, f in fields if (value := getattr(self, name)) != f.default}
        check_keys(given, url)

    @model_validator(mode="after")
    def _one_body(self) -> Self:
        bodies = {"json": self.json_body, "form": self.form, "files": self.files, "body": self.body}
        given = [key for key, body in bodies.items() if body is not None]
        if len(given) > 1 and given != ["form", "files"]:
            raise Problem(f"a request has one body, and {given[0]} is already given", given[-1])
        if self.files is not None and "content-type" in map(str.lower, self.headers):
            raise Problem("`files` sets the Content-Type, with the boundary between its parts", "headers")
        if self.protocol == "http" or self.protocol in SPEECH_PROTOCOLS:
            return self
        if self.stream is not None:
            hint = "to ask for a whole reply, write `json: {stream: false}`"
            raise Problem(f"is only for `protocol: http`; {hint}", "stream")
        own = ["json"] if self.protocol.endswith("chat") else ["form", "files"]
        for key in given:
            if key not in own:
                raise Problem(f"{self.protocol} takes more of its body from `{own[0]}`, not from this", key)
        if not isinstance(self.json_body, dict | None):
            raise Problem(f"for {self.protocol}, give keys and values, such as max_tokens: 64", "json")
        return self


class Poll(Model):
    every: PositiveDuration = Field(1, description="The wait from one reply to the next request")
    until: Signs = Field(min_length=1, description="Rules, or a JSONPath that must be truthy")
    fail: Signs = Field([], description="A reply that matches ends the request as an `error`")

    @model_validator(mode="after")
    def _signs_in_the_reply(self) -> Self:
        for key in ("until", "fail"):
            if any(sign.service is not None for sign in getattr(self, key)):
                raise Problem("`service` is only for `fallback`", key)
        return self


class Step(RequestKeys):
    name: Text | None = Field(
        None, max_length=63, description="For messages and reports. Default: its number"
    )
    url: AnyUrl = Field(description="As for a load")
    save: dict[
        Annotated[str, AfterValidator(_saved_name)],
        Annotated[JsonPath | FromHeader, text_or(FromHeader, JsonPath)],
    ] = Field(
        {},
        description="By name, values for later steps' `{{ name }}`: a JSONPath's first match, or "
        "`{header: NAME}`. `$` is a whole text, such as a chat's answer",
    )
    poll: Poll | None = Field(None, description="Sends the step again until a reply matches")
    pause: Duration | None = Field(None, description="The user's own time before this step")
    expected: Literal[False] | Text | list[Text] | None = Field(
        None, description="The right answer to a step before the last. `false` leaves it unjudged"
    )

    @model_validator(mode="after")
    def _keys_are_used(self) -> Self:
        self.check_fits(self.url)
        if transport_of(self.url) == "mqtt" and (self.save or self.poll):
            raise Problem(NO_MQTT_REPLY, "save" if self.save else "poll")
        if self.ca is not None and not uses_tls(self.url):
            raise Problem(CA_NEEDS_TLS, "ca")
        return self

    @property
    def leaves_redirects(self) -> bool:
        """One that saves the `Location` means to go there itself."""
        headers = [found.header.lower() for found in self.save.values() if isinstance(found, FromHeader)]
        return not self.redirects or "location" in headers

    def title(self, index: int) -> str:
        return f"step {index + 1}" if self.name is None else f"step {self.name!r}"


class SetupStep(Step):
    site: Name | None = Field(
        None,
        alias="from",
        description="On a site with a `count`, the step runs once for each copy, and each keeps what it"
        " saved. Otherwise every load can use it. Default: the site of the service asked",
    )
    dataset: ExistingPath | None = Field(
        None, description="Sends the step once for each row, in the file's order"
    )
    retry: Retry | None = Field(None, description="As for a load")
    deadline: Annotated[PositiveDuration, Harder.LOWER] = Field(
        120, description="For each sending. It is 20 times longer under qemu"
    )

    @model_validator(mode="after")
    def _is_no_users_step(self) -> Self:
        for key in ("pause", "expected"):
            if getattr(self, key) is not None:
                raise Problem("is only for a load's steps; `poll` waits until a reply is right", key)
        return self
