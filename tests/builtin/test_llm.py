"""The official client, against the simulated server."""

import json
import socket
import subprocess
import sys
import time

import numpy as np
import openai
import pytest

QUESTION = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": r"¿Cuánto \1?"}]


@pytest.fixture(scope="module")
def client():
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    timing = {"ttft": 0.2, "tokens_per_second": 50, "reply": "You said {{ prompt }}"}
    command = [
        sys.executable,
        "-m",
        "testbed.builtin.llm",
        json.dumps({"host": "127.0.0.1", "port": port} | timing),
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, env={"PYTHONUNBUFFERED": "1"}) as server:
        try:
            assert b"Running on" in server.stdout.readline()
            direct = openai.DefaultHttpxClient(trust_env=False)
            yield openai.OpenAI(
                base_url=f"http://127.0.0.1:{port}/v1", api_key="any", timeout=30, http_client=direct
            )
        finally:
            server.kill()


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
