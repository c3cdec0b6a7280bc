import pytest

from testbed.scoring.outcomes import OUTCOMES, Judge
from testbed.spec.load import Load
from tests.support.histories import LOAD, reply, request


def judge(tmp_path, **keys):
    return Judge(Load.from_typed(LOAD | keys, tmp_path))


CACHE = {"fallback": {"header": "X-Cache", "equals": "stale"}}


@pytest.mark.parametrize(
    ("load", "changes", "outcome"),
    [
        ({}, reply(429), "declined"),
        ({}, reply(500, answer="Paris"), "error"),
        ({}, reply(302), "error"),
        ({}, reply(answer="Lyon", degraded=True), "wrong"),
        ({}, reply(answer="Paris", degraded=False), "ok"),
        ({}, reply(answer=None), "wrong"),
        ({}, {"body": "<html>Paris</html>"}, "wrong"),
        ({}, {"body": "[" * 100_000}, "wrong"),
        ({}, {"body": '\ufeff{"answer": "Paris"}'}, "ok"),
        ({}, {"fields": {"expected": ["Lutetia", "Paris"]}}, "ok"),
        ({}, {"fields": {"expected": 0}} | reply(answer=0), "ok"),
        ({}, {"fields": {}} | reply(answer="Lyon"), "ok"),
        ({}, {"fields": {}} | reply(answer=" "), "wrong"),
        ({"answer": None}, {"fields": {}, "status": 204, "body": ""}, "ok"),
        ({"answer": None}, {"fields": {"expected": "दिल्ली"}} | reply(text="नई\nदिल्ली"), "ok"),
        ({"answer": "$.choices[0].text"}, reply(choices=[{"text": "Paris"}]), "ok"),
        ({"declined": {"body": "don't know"}}, reply(answer="I don't know"), "declined"),
        ({"declined": {"status": 507}}, reply(507), "declined"),
        ({"fallback": {"json": "$.by", "matches": "^loc"}}, reply(answer="Paris", by="local"), "fallback"),
        (CACHE, {"headers": {"x-cache": "STALE"}}, "fallback"),
        ({"score": "f1"}, {}, "ok"),
        ({"score": "f1", "correct": "> 50%"}, {}, "wrong"),
    ],
)
def test_outcome(tmp_path, load, changes, outcome):
    assert OUTCOMES[judge(tmp_path, **load)(request(**changes)).outcome] == outcome


def test_the_cache_tells_apart_replies_that_differ_only_in_a_marker_header(tmp_path):
    same = judge(tmp_path, **CACHE)
    assert [same(request(headers={"x-cache": v})).marked for v in ("HIT", "STALE")] == [False, True]


def test_a_truncated_body_is_judged_only_where_its_start_settles_it(tmp_path):
    whole_body = judge(tmp_path, answer=None, fallback=[])
    assert not whole_body(request(body="Paris is a ci", truncated=True)).unjudged
    assert whole_body(request(body="He is Paris", truncated=True)).unjudged
    assert judge(tmp_path)(request(body='{"answer": "Paris is', truncated=True)).unjudged
