"""Every acknowledged write counts, and only ids that the load sent."""

import pytest

from tests.support.histories import ZERO, Run, kinds, reply, request

VERIFY = {"url": "http://app:8000/all", "ids": "$[*]"}
IDS = [f"load-{number}" for number in range(12)]


def verified(path, listed, changes=None, before=None, extra=(), **load):
    """Twelve writes, of which `changes` alters some by number."""
    keys = {"json": {"id": "{{ id }}"}, "verify": VERIFY, "declined": {"json": "$.busy"}} | load
    run = Run(path, keys, duration="6s", expect=["lost_writes == 0", "duplicate_writes == 0"])
    arrived = {entry: (ZERO + 7, listed.count(entry)) for entry in listed}
    look = {"type": "writes", "t": ZERO + 70, "url": VERIFY["url"], "within": 60, "problem": None}
    look |= {"arrived": arrived, "before": before or {}}
    return run.play(
        lambda at: {"id": IDS[int(at * 2)]} | (changes or {}).get(at * 2, {}), [*extra, look]
    ).score()


def counts(result):
    return [gate.value for gate in result.gates]


def test_the_first_write_counts_and_so_does_one_in_warm_up(tmp_path):
    assert counts(verified(tmp_path, IDS[1:], extra=[request(at=-1, id="load-w0")])) == [2, 0]


@pytest.mark.parametrize(
    ("ending", "lost"),
    [
        ({"status": 404, "acknowledged": 0.01}, 1),
        ({"end": "timeout", "acknowledged": 0.01}, 1),
        ({"end": "timeout"}, 0),
        ({"status": 500}, 0),
        (reply(busy=True), 0),
    ],
)
def test_only_what_the_system_took_can_be_lost(tmp_path, ending, lost):
    assert counts(verified(tmp_path, IDS[:-1], {11: ending})) == [lost, 0]


@pytest.mark.parametrize("around", ["visit-%s", "clinic/%s.json", "%s_a", "v%s", "7%s"])
def test_an_id_is_found_in_the_text_around_it(tmp_path, around):
    sent = {"id": around.replace("7", "{{ row }}") % "{{ id }}"}
    listed = [around % key for key in [*IDS[:1], *IDS[2:], "load-5"]]  # `load-10` is no `load-1`.
    assert counts(verified(tmp_path, listed, json=sent)) == [1, 1]


def test_entries_that_the_load_did_not_send_count_for_nothing(tmp_path):
    others = ["heartbeat", "load-99", "upload-0"] * 2
    assert counts(verified(tmp_path, IDS[1:] + others)) == [1, 0]


def test_a_write_that_was_never_acknowledged_can_still_arrive_twice(tmp_path):
    assert counts(verified(tmp_path, [*IDS, "load-3"], {3: {"end": "timeout"}})) == [0, 1]


def test_rows_of_an_earlier_run_are_no_duplicates_and_hide_no_loss(tmp_path):
    assert counts(verified(tmp_path, IDS + IDS[1:], before=dict.fromkeys(IDS, 1))) == [1, 0]


@pytest.mark.parametrize(("kept", "verdict"), [(IDS, "inconclusive"), (IDS[:-1], "fail")])
def test_a_store_that_overwrites_old_rows_cannot_show_that_none_was_lost(tmp_path, kept, verdict):
    result = verified(tmp_path, kept, before=dict.fromkeys(IDS[:5], 1))
    assert (result.verdict, "writes_unverified" in kinds(result.findings)) == (verdict, True)
