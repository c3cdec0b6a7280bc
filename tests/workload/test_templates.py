import json
from urllib.parse import parse_qs, unquote, urlsplit

import pytest

from testbed.workload.placeholders import Values
from testbed.workload.templates import HttpTemplate

AWKWARD = 'a/b?c=d&e +%"\\\r\nX-Extra: नमस्ते {{ id }}'


@pytest.fixture
def render(condition):
    def render(fields, **keys):
        (step,) = condition(**keys).loads[0].as_steps()
        message = HttpTemplate(step).render(Values("load-7", fields, {}, {})).message
        head, _, body = message.partition(b"\r\n\r\n")
        start, *lines = head.decode().split("\r\n")
        headers = dict(line.split(": ", 1) for line in lines)
        assert int(headers.get("Content-Length", 0)) == len(body)
        return start.split(" "), headers, body.decode()

    return render


def test_url_and_headers(render):
    (method, target, _), headers, _ = render(
        {"input": AWKWARD},
        url="http://app/é/{{ input }}?q={{input}}&n={{ id }}",
        headers={"Q": "{{ input }}"},
    )
    url = urlsplit(target)
    assert method == "GET"
    assert [unquote(part) for part in url.path.split("/")] == ["", "é", AWKWARD]
    assert parse_qs(url.query) == {"q": [AWKWARD], "n": ["load-7"]}
    assert headers["Q"] == AWKWARD.replace("\r\n", "%0D%0A")
    assert "X-Extra" not in headers


def test_json_keeps_the_type_of_a_lone_placeholder(render):
    template = {"q": ["Q: {{ Input }}"], "k": "{{ k }}", "text": "k={{ k }}", "own": "{{ row.id }}", "n": 1}
    start, _, body = render({"input": AWKWARD, "k": [1, True], "id": 9}, json=template)
    assert start[0] == "POST"
    assert json.loads(body) == {
        "q": [f"Q: {AWKWARD}"],
        "k": [1, True],
        "text": "k=[1,true]",
        "own": 9,
        "n": 1,
    }


def test_form_and_raw_bodies(render):
    row = {"input": AWKWARD}
    assert parse_qs(render(row, form={"a b": "& {{ input }}"})[2]) == {"a b": [f"& {AWKWARD}"]}
    assert render(row, body="{{ input }}")[2] == AWKWARD
    _, headers, body = render(row, body='{"q": "{{ input }}"}', headers={"content-type": "application/json"})
    assert json.loads(body) == {"q": AWKWARD}
    assert "Content-Type" not in headers
