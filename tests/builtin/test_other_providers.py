"""The official clients of Anthropic, Google and Ollama, against the stand-in model."""

import anthropic
import ollama
import openai
import pytest
import requests
from google import genai

from tests.support.stand_ins import CITY, TOOLS, openai_client, stand_in

HI = [{"role": "user", "content": "weather now"}]
SAID = "You said weather now"
ARGUMENTS = {"city": "weather now", "days": 2}


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    keys = {"ttft": 0, "tokens_per_second": 1000, "reply": "You said {{ prompt }}"}
    with stand_in(tmp_path_factory.mktemp("llm"), **keys) as served:
        yield served


def claude(url):
    direct = anthropic.DefaultHttpxClient(trust_env=False)
    return anthropic.Anthropic(base_url=url, api_key="any", timeout=30, max_retries=0, http_client=direct)


def gemini(url):
    options = {"base_url": url, "timeout": 30_000, "client_args": {"trust_env": False}}
    return genai.Client(api_key="any", http_options=options)


def test_anthropic(url):
    client, asked = claude(url), {"model": "m", "messages": HI, "max_tokens": 9}
    whole = client.messages.create(**asked, system="Be brief.")
    assert (whole.content[0].text, whole.stop_reason, whole.usage.input_tokens) == (SAID, "end_turn", 4)
    with client.messages.stream(**asked | {"max_tokens": 2}) as stream:
        assert list(stream.text_stream) == ["You", " said"]
        cut = stream.get_final_message()
    assert (cut.stop_reason, cut.usage.output_tokens) == ("max_tokens", 2)

    asked["tools"] = [{"name": tool["name"], "input_schema": CITY} for tool in TOOLS]
    with client.messages.stream(**asked) as stream:
        (call,) = stream.get_final_message().content
    assert (call.name, call.input) == ("get_weather", ARGUMENTS)
    result = {"role": "user", "content": [{"type": "tool_result", "tool_use_id": call.id, "content": "31 C"}]}
    assert client.messages.create(**asked | {"messages": [*HI, result]}).content[0].text == SAID
    assert client.messages.count_tokens(model="m", messages=HI).input_tokens == 2
    assert [model.display_name for model in client.models.list()] == ["simulated"]


def test_gemini(url):
    client, asked = gemini(url), {"model": "gemini-x", "contents": "weather now"}
    models = client.models
    whole = models.generate_content(**asked)
    assert (whole.text, whole.usage_metadata.total_token_count) == (SAID, 6)
    chunks = list(models.generate_content_stream(**asked, config={"max_output_tokens": 2}))
    assert [(c.text, c.candidates[0].finish_reason) for c in chunks] == [
        ("You", None),
        (" said", "MAX_TOKENS"),
    ]
    (chunk,) = models.generate_content_stream(**asked, config={"tools": [{"function_declarations": TOOLS}]})
    assert (chunk.function_calls[0].name, chunk.function_calls[0].args) == ("get_weather", ARGUMENTS)
    as_json = {"response_mime_type": "application/json", "response_schema": CITY}
    assert models.generate_content(**asked, config=as_json).parsed["city"] == SAID
    embedded = models.embed_content(model="e", contents=["a", "b"], config={"output_dimensionality": 8})
    assert [len(each.values) for each in embedded.embeddings] == [8, 8]
    assert models.count_tokens(**asked).total_tokens == 2
    assert [model.name for model in models.list()] == ["models/simulated"]


def test_the_gemini_sdk_runs_a_tool_and_gets_its_answer(url):
    def get_weather(home_town: str) -> str:
        asked.append(home_town)
        return "31 C"

    client, asked = gemini(url), []
    whole = client.models.generate_content(model="m", contents="weather now", config={"tools": [get_weather]})
    assert (asked, whole.text) == (["weather now"], SAID)


def test_gemini_streams_one_list_unless_events_are_asked_for(url):
    body = {"contents": {"parts": {"text": "hi"}}, "generation_config": {"max_output_tokens": 2}}
    chunks = requests.post(f"{url}/v1beta/models/m:streamGenerateContent", json=body, timeout=30).json()
    assert [chunk["candidates"][0]["content"]["parts"][0]["text"] for chunk in chunks] == ["You", " said"]


def test_ollama(url):
    client = ollama.Client(url, timeout=30, trust_env=False)
    whole = client.chat("m", HI)
    assert (whole.message.content, whole.eval_count, whole.done_reason) == (SAID, 4, "stop")
    chunks = client.generate("m", "hi", stream=True, options={"num_predict": 2})
    assert [(c.response, c.done_reason) for c in chunks] == [("You", None), (" said", None), ("", "length")]
    tools = [{"type": "function", "function": tool} for tool in TOOLS]
    first, last = client.chat("m", HI, tools=tools, stream=True)
    assert (first.message.tool_calls[0].function.name, last.done) == ("get_weather", True)
    assert (
        len(client.embed("m", ["a", "b"]).embeddings[1]) == len(client.embeddings("m", "a").embedding) == 384
    )
    assert [model.model for model in client.list().models] == ["simulated"]
    assert (client.pull("m").status, client.show("m").details.family) == ("success", "simulated")


def test_each_client_reads_its_own_rate_limit_error(tmp_path):
    with stand_in(tmp_path, ttft=0, rate_limit=1 / 600) as url:
        chat, google = openai_client(url).chat.completions, gemini(url)
        allowed = chat.with_raw_response.create(model="m", messages=HI)
        assert allowed.headers["x-ratelimit-remaining-requests"] == "0"
        with pytest.raises(openai.RateLimitError) as refused:
            chat.create(model="m", messages=HI)
        assert refused.value.code == "rate_limit_exceeded"
        assert 1 < int(refused.value.response.headers["retry-after"]) <= 600
        with pytest.raises(anthropic.RateLimitError) as refused:
            claude(url).messages.create(model="m", messages=HI, max_tokens=9)
        assert refused.value.body["error"]["type"] == "rate_limit_error"
        assert refused.value.response.headers["anthropic-ratelimit-requests-remaining"] == "0"
        with pytest.raises(genai.errors.ClientError) as refused:
            google.models.generate_content(model="m", contents="hi")
        assert (refused.value.code, refused.value.status) == (429, "RESOURCE_EXHAUSTED")
        with pytest.raises(ollama.ResponseError, match=r"^Rate limit reached"):
            ollama.Client(url, timeout=30, trust_env=False).chat("m", HI)
