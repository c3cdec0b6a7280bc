"""OpenAI's official client, against the stand-in model."""

import json
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import openai
import pytest
import requests
from pydantic import BaseModel

from testbed.builtin.capacity import RateLimit
from testbed.builtin.examples import Example
from testbed.builtin.refusals import Refusal
from tests.support.stand_ins import TOOLS, openai_client, stand_in

QUESTION = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": r"¿Cuánto \1?"}]


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    keys = {"ttft": 0.2, "tokens_per_second": 50, "reply": "You said {{ prompt }}"}
    with stand_in(tmp_path_factory.mktemp("llm"), **keys) as served:
        yield served


@pytest.fixture(scope="module")
def client(url):
    return openai_client(url)


def test_chat(client):
    whole = client.chat.completions.create(model="any", messages=QUESTION)
    assert (whole.choices[0].message.content, whole.usage.completion_tokens) == (r"You said ¿Cuánto \1?", 4)
    (cut,) = client.chat.completions.create(model="any", messages=QUESTION, max_tokens=2).choices
    assert (cut.message.content, cut.finish_reason) == ("You said", "length")
    assert [model.id for model in client.models.list()] == ["simulated"]


def test_streaming(client):
    began = time.monotonic()
    with client.chat.completions.stream(
        model="m", messages=QUESTION, stream_options={"include_usage": True}
    ) as stream:
        times = [
            time.monotonic() - began for event in stream if event.type == "content.delta" and event.delta
        ]
        whole = stream.get_final_completion()
    assert (whole.choices[0].message.content, whole.usage.total_tokens) == (r"You said ¿Cuánto \1?", 8)
    assert len(times) == 4
    assert all(at >= 0.199 + number / 50 for number, at in enumerate(times))


def test_embeddings(client):
    texts = ["dose of zinc", "Zinc dose?", "bus times"]
    first, near, far = (
        np.array(item.embedding) for item in client.embeddings.create(model="m", input=texts).data
    )
    assert (len(first), first @ first) == (384, pytest.approx(1))
    assert first @ near > 0.8 > first @ far
    (plain,) = client.embeddings.create(model="m", input=texts[0], encoding_format="float").data
    assert plain.embedding == pytest.approx(first)


def test_bad_requests(client):
    with pytest.raises(openai.BadRequestError, match="messages"):
        client.chat.completions.create(model="m", messages=[])
    with pytest.raises(openai.BadRequestError, match="at most 8192"):
        client.embeddings.create(model="m", input="a", dimensions=10**9)
    with pytest.raises(openai.NotFoundError, match="/v1/files"):
        client.files.list()


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_completions(client):
    assert client.completions.create(model="m", prompt="hi").choices[0].text == "You said hi"
    chunks = client.completions.create(model="m", prompt="hi", stream=True, max_tokens=2)
    said = [(chunk.choices[0].text, chunk.choices[0].finish_reason) for chunk in chunks]
    assert said == [("You", None), (" said", None), ("", "length")]


def test_it_calls_the_tool_that_fits_and_then_answers(client):
    tools = [{"type": "function", "function": tool} for tool in TOOLS]
    messages = [{"role": "user", "content": "weather in Pune"}]
    chat = client.chat.completions
    deltas = [c.choices[0].delta for c in chat.create(model="m", messages=messages, tools=tools, stream=True)]
    (choice,) = chat.create(model="m", messages=messages, tools=tools).choices
    (call,) = choice.message.tool_calls
    assert (choice.finish_reason, call.function.name) == ("tool_calls", "get_weather")
    assert json.loads(call.function.arguments) == {"city": "weather in Pune", "days": 2}
    assert "".join(d.tool_calls[0].function.arguments for d in deltas[:-1]) == call.function.arguments

    later = [*messages, choice.message, {"role": "tool", "tool_call_id": call.id, "content": "31 C"}]
    assert chat.create(model="m", messages=later, tools=tools).choices[0].finish_reason == "stop"
    assert (
        chat.create(model="m", messages=messages, tools=tools, tool_choice="none").choices[0].message.content
    )
    forced = {"type": "function", "function": {"name": "send_mail"}}
    (choice,) = chat.create(model="m", messages=later, tools=tools, tool_choice=forced).choices
    assert choice.message.tool_calls[0].function.name == "send_mail"


class Outline(BaseModel):
    title: str
    parts: list["Outline"]
    parent: "Outline | None"


def test_an_answer_fits_its_schema_even_one_that_refers_to_itself(client):
    parsed = client.chat.completions.parse(model="m", messages=QUESTION, response_format=Flat)
    assert parsed.choices[0].message.parsed == Flat(texts=[r"You said ¿Cuánto \1?"], sure=True)
    assert Outline.model_validate(Example(Outline.model_json_schema(), "x").value).title == "x"


class Flat(BaseModel):
    texts: list[str]
    sure: bool


def test_responses(client):
    whole = client.responses.create(model="m", instructions="Be brief.", input="hi")
    assert (whole.output_text, whole.status, whole.usage.total_tokens) == ("You said hi", "completed", 6)
    with client.responses.stream(model="m", input=QUESTION) as stream:
        deltas = [event.delta for event in stream if event.type == "response.output_text.delta"]
        assert stream.get_final_response().output_text == "".join(deltas) == r"You said ¿Cuánto \1?"
    tools = [{"type": "function", **tool} for tool in TOOLS]
    with client.responses.stream(model="m", input="weather", tools=tools) as stream:
        (call,) = stream.get_final_response().output
    assert (call.name, json.loads(call.arguments)["city"]) == ("get_weather", "weather")
    result = {"type": "function_call_output", "call_id": call.call_id, "output": "31 C"}
    assert client.responses.create(model="m", input=[*QUESTION, result], tools=tools).output_text


@pytest.mark.parametrize(
    "path", ["/openai/deployments/x/chat/completions", "/v1beta/openai/chat/completions"]
)
def test_a_gateways_own_path_is_served(url, path):
    assert requests.post(url + path, json={"messages": QUESTION}, timeout=30).json()["choices"]


@pytest.mark.parametrize(
    "path",
    ["/v1/chat/completions", "/v1/responses", "/v1/messages", "/v1/models/m:generateContent", "/api/chat"],
)
def test_a_body_of_the_wrong_shape_is_the_callers_error(url, path):
    for wrong in (7, [7], {"parts": 7}):
        body = dict.fromkeys(("messages", "input", "contents", "tools"), wrong)
        assert requests.post(url + path, json=body, timeout=30).status_code == 400


def test_it_refuses_what_neither_its_slots_nor_its_queue_can_hold(tmp_path):
    def ask(_):
        try:
            client.chat.completions.create(model="m", messages=QUESTION, max_tokens=1)
        except openai.InternalServerError as error:
            return error.status_code
        return time.monotonic() - began

    with stand_in(tmp_path, slots=1, queue=1, ttft=1.5) as url, ThreadPoolExecutor(3) as pool:
        client, began = openai_client(url), time.monotonic()
        first, queued, refused = sorted(pool.map(ask, range(3)))
    assert (first >= 1.5, 3 <= queued < 500, refused) == (True, True, 503)


def test_a_rate_limit_refills_as_it_said():
    limit = RateLimit(0.5)
    limit.take(10)
    with pytest.raises(Refusal) as refused:
        limit.take(10.5)
    assert (refused.value.retry_after, limit.allowance) == (1.5, (30, 0, 1.5))
    limit.take(12)
