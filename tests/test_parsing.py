import json

import pytest

from testbed.history.parsing import parse_json


@pytest.mark.parametrize(
    "text",
    [
        '{"a": [0.1, 1e400, -0.0, 123456789012345678901234567890]}',
        '"\\ud83d"',
        '"\ud83d"',
        "[" * 300 + "]" * 300,
    ],
    ids=["numbers", "half a pair, escaped", "half a pair", "deep"],
)
def test_it_reads_what_the_standard_library_does(text):
    assert repr(parse_json(text)) == repr(json.loads(text))


@pytest.mark.parametrize("text", ['{"a": 1', "{} {}", "", b"\xff"])
def test_and_refuses_what_that_refuses(text):
    with pytest.raises(ValueError, match=r"Expecting|Extra data|decode"):
        parse_json(text)
