import base64
import email
import json

import pytest

from testbed.errors import InputError
from testbed.workload import attachments
from testbed.workload.placeholders import Values
from testbed.workload.prepare import input_files
from testbed.workload.templates import HttpTemplate

CLIP = bytes(range(256)) + b"\r\n--\r\n"
PATH = '/data/a "b"\r\nनमस्ते.WAV'


@pytest.fixture
def render(condition):
    def render(**keys):
        (step,) = condition(**keys).loads[0].as_steps()
        request = HttpTemplate(step).render(Values("load-7", {"input": PATH}, {}, {PATH: CLIP}))
        start, _, rest = request.message.partition(b"\r\n")
        message, body = email.message_from_bytes(rest), rest.partition(b"\r\n\r\n")[2]
        assert int(message["Content-Length"]) == len(body)
        return start.decode().split()[1], message, body

    return render


def test_a_transcription_is_multipart(render):
    target, message, body = render(protocol="openai-transcription", form={"language": "hi"})
    parts = {p.get_param("name", header="Content-Disposition"): p for p in message.get_payload()}
    assert target == "/v1/audio/transcriptions"
    sent = {name: part.get_payload(decode=True) for name, part in parts.items()}
    assert sent == {"model": b"whisper-1", "language": b"hi", "file": CLIP}
    assert 'filename="a %22b%22%0D%0Aनमस्ते.WAV"\r\nContent-Type: audio/wav'.encode() in body


def test_raw_bytes_and_base64(render):
    _, message, body = render(body={"file": "{{ input }}"})
    assert (message["Content-Type"], body) == ("audio/wav", CLIP)
    text = base64.b64encode(CLIP).decode()
    body = render(json={"a": ["{{ input | base64 }}"], "b": "see {{input|data_url}}"})[2]
    assert json.loads(body) == {"a": [text], "b": f"see data:audio/wav;base64,{text}"}


@pytest.mark.parametrize(
    ("protocol", "url", "target"),
    [
        ("openai-chat", "http://app", "/v1/chat/completions"),
        ("openai-chat", "http://app/openai/v1/?v=2", "/openai/v1/chat/completions?v=2"),
        ("openai-chat", "http://app/my/chat", "/my/chat"),
        ("ollama-chat", "http://app/", "/api/chat"),
    ],
)
def test_a_chat_takes_the_users_keys(render, protocol, url, target):
    sent, _, body = render(protocol=protocol, url=url, model="m", json={"seed": 1, "stream_options": None})
    messages = [{"role": "user", "content": PATH}]
    assert (sent, json.loads(body)) == (
        target,
        {"model": "m", "messages": messages, "stream": True, "seed": 1},
    )


def test_files_are_listed_and_limited(condition, workload, tmp_path, monkeypatch):
    (tmp_path / "a.bin").write_bytes(CLIP)
    (tmp_path / "b.bin").write_bytes(CLIP)
    (tmp_path / "rows.csv").write_text("input\na.bin\n")
    keys = {"files": {"a": "{{ input }}", "b": "b.bin"}, "dataset": "rows.csv"}
    found = input_files(condition(**keys), [workload(**keys)])
    assert found == [str(tmp_path / name) for name in ("rows.csv", "b.bin", "a.bin")]
    for limit, message in (("MOST_BYTES", "its files come to 524 B"), ("LARGEST_FILE", r"\.bin: above")):
        monkeypatch.setattr(attachments, limit, len(CLIP) - 1)
        with pytest.raises(InputError, match=message):
            workload(**keys)


def test_mistakes_are_found_before_the_run(workload, tmp_path):
    (tmp_path / "ca.pem").write_text("not a certificate")
    saving = {"url": "http://app/", "save": {"path": "$.path"}}
    mistakes = {
        "did you mean 'base64'": {"json": "{{ input | base46 }}"},
        "needs a certificate in PEM": {"url": "https://app/", "ca": "ca.pem"},
        r"cannot fill \{\{ later": {"url": None, "steps": [{"url": "http://app/{{ later }}"}]},
        r"cannot fill \{\{ path": {
            "url": None,
            "steps": [saving, {"url": "http://app/", "files": {"f": "{{ path }}"}}],
        },
    }
    for message, keys in mistakes.items():
        with pytest.raises(InputError, match=message):
            workload(**keys)
