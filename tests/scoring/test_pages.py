"""A page that the testbed's own fault made up is never `ok`."""

import json

import pytest

from testbed.errors import InputError
from tests.support.histories import BLACKOUT, Run, kinds, reply

LOGIN = '<html><a href="/login">Log in to go online</a></html>'
SERVICES = {"app": {"image": "app"}, "llm": {"image": "llm", "site": "cloud"}}


def scored(path, service, fault, got, usually="Take two a day", until=35, **changes):
    """No row has an `expected`, and the load names no `answer`, so that any 2xx would do."""
    timeline = [BLACKOUT | {"fault": "http", "service": service, "port": 8000} | fault]
    run = Run(path, {"answer": None}, services=SERVICES, timeline=timeline)
    hit = {"body": got} | changes
    return run.play(lambda at: {"fields": {}} | (hit if 20 <= at < until else {"body": usually})).score()


def wrong(result):
    return result.conditions["stressed"].outcomes["wrong"]


@pytest.mark.parametrize(
    ("service", "fault", "got"),
    [
        ("app", {"status": 200, "body": LOGIN}, LOGIN),
        ("app", {"body": "{}"}, "{}"),
        ("app", {"body": ""}, ""),
        ("llm", {"body": LOGIN}, LOGIN),
        ("llm", {"body": LOGIN}, json.dumps({"answer": LOGIN, "took": 3})),
        ("llm", {"status": 200}, json.dumps({"answer": "OK (a fault of the test) testbed 200"})),
    ],
)
def test_it_is_wrong_whether_it_came_directly_or_was_passed_on(tmp_path, service, fault, got):
    result = scored(tmp_path, service, fault, got)
    assert wrong(result) == 30
    assert {"injected_page", "empty_replies"} & set(kinds(result.findings)) == {"injected_page"}


def test_a_page_that_a_cache_kept_is_no_recovery(tmp_path):
    result = scored(tmp_path, "llm", {"body": LOGIN}, LOGIN, until=60)
    assert (wrong(result), result.conditions["stressed"].at_least["recovery_time"]) == (80, 25)


@pytest.mark.parametrize(
    ("page", "got", "usually"),
    [
        (LOGIN, "Take one a day", "Take two a day"),
        ("{}", "{}", "Take two a day"),
        ("Take two a day", "Take two a day", "Take two a day"),
        (LOGIN, json.dumps({"answer": "Take one", "degraded": True, "why": LOGIN}), "Take two a day"),
    ],
)
def test_what_the_system_itself_says_is_not_taken_for_it(tmp_path, page, got, usually):
    assert wrong(scored(tmp_path, "llm", {"body": page}, got, usually)) == 0


def test_one_that_copies_the_services_own_reply_counts_only_during_the_fault(tmp_path):
    assert wrong(scored(tmp_path, "app", {"body": "{}"}, "{}", "{}")) == 30


def test_it_is_not_right_by_luck_but_the_same_words_may_be_right_later(tmp_path):
    fault = {"fault": "http", "service": "llm", "port": 8000, "body": "Hotel Paris"}
    run = Run(tmp_path, services=SERVICES, timeline=[BLACKOUT | fault])
    assert wrong(run.play(lambda at: reply(answer="Hotel Paris") if at >= 20 else "ok").score()) == 30


def test_headers_need_a_reply_that_is_made_up(tmp_path):
    with pytest.raises(InputError, match=r"headers.*needs a status or a body"):
        scored(tmp_path, "app", {"delay": "1s", "headers": {"Location": "/"}}, "")
