"""Findings on lookups that hung, and on hosts that the scenario lacks."""

import pytest

from testbed.rig.network.lookup_log import LookupLog
from testbed.rig.network.names import Answer
from tests.support.histories import BLACKOUT, ZERO, Run, between, service


def lookups(at, took, ending, name="llm", stands_for="llm"):
    event = {"type": "lookups", "t": ZERO + at + took, "caller": "app", "name": name, "service": stands_for}
    return event | {"lookups": [[ZERO + at, took, ending]]}


def texts(result, kind):
    return [finding.text for finding in result.findings if finding.kind == kind]


@pytest.mark.parametrize(
    ("outcome", "lookup", "is_named"),
    [
        ("timeout", lookups(22, 10, "unanswered"), True),
        ("timeout", lookups(32, 5.3, "found"), True),
        ("timeout", lookups(22, 0.3, "found"), False),
        ("timeout", lookups(5, 5.3, "found"), False),
        ("fallback", lookups(22, 10, "unanswered"), False),
    ],
)
def test_a_hung_lookup_is_named_only_where_a_request_ran_out_of_time(tmp_path, outcome, lookup, is_named):
    result = Run(tmp_path, timeline=[BLACKOUT]).play(between(20, 35, outcome), [lookup]).score()
    assert bool(texts(result, "stalled_lookups")) == is_named


@pytest.mark.parametrize(("ready", "is_named"), [(32.2, True), (23, False)])
def test_a_lookup_is_named_if_a_restart_waited_for_it(tmp_path, ready, is_named):
    reboot = [service("restarted", 21, cause="fault"), lookups(22, 10, "unanswered"), service("ready", ready)]
    result = Run(tmp_path, timeline=[BLACKOUT]).play(extra=reboot).score()
    assert bool(texts(result, "stalled_lookups")) == is_named


def test_undeclared_hosts_are_named_once_with_their_caller(tmp_path):
    address = {"type": "undeclared_address", "t": ZERO, "caller": "app", "address": "203.0.113.9"}
    asked = [lookups(at, 0.3, "found", "hub.example", None) for at in (1, 2)]
    result = Run(tmp_path).play(extra=[*asked, lookups(3, 0.3, "found"), address]).score()
    (text,) = texts(result, "undeclared_host")
    assert text.startswith("app tried to reach 203.0.113.9, hub.example, which")


def test_a_question_that_is_sent_again_is_one_lookup():
    log, answer = LookupLog(), Answer("llm", 1, "llm", "cloud", "found", b"")
    for sent in (1, 6):
        log.asked("lost", "app", answer, sent)
        log.asked("late", "app", answer, sent)
    log.ended("late", "found", 6.5)
    assert [event["lookups"] for event in log.report(11)] == [[(1, 5.5, "found")]]
    assert [event["lookups"] for event in log.report(13)] == [[(1, 10, "unanswered")]]
