"""`testbed record`, across the link's own arithmetic on a fake clock."""

import json
import shutil

import pytest

from testbed.controller.trace_files import read_trace, read_traces
from testbed.errors import InputError
from testbed.field.endpoint import Endpoint
from testbed.field.journal import read_journal
from testbed.field.packets import LARGEST, NO_TICKET, Request, pack, read_reply
from testbed.field.recording import record_link
from testbed.field.replayable import write_replayable
from testbed.field.survey import survey
from testbed.spec.profile import read_profile
from testbed.spec.traces import Trace
from tests.support.field_links import ENDPOINT, KEY, SITE, FakeLine, errors_of
from tests.support.wires import link_condition

pytestmark = pytest.mark.usefixtures("no_fsync")


@pytest.fixture
def no_fsync(monkeypatch):
    monkeypatch.setattr("os.fsync", lambda descriptor: None)


def record(folder, line, seconds, budget=2**20, key=KEY):
    record_link(ENDPOINT, key, budget, seconds, folder, lambda text: None, line)
    return survey(read_journal(folder))


def slow_3g(**keys):
    return FakeLine(400e3, 200e3, 0.4, **keys)


def fail(error):
    def happen():
        raise error

    return happen


def test_a_known_trace_is_recorded_within_a_tenth_with_its_outages_in_place(tmp_path):
    ends, rtts = [15, 17.2, 35, 47, 70], [0.2, 0.2, 0.6, 0.6, 0.3]
    down = Trace(times=ends, rates=[900e3, 0, 250e3, 0, 600e3], rtts=rtts)
    up = Trace(times=ends, rates=[300e3, 0, 80e3, 0, 400e3], rtts=rtts)
    found = record(tmp_path, FakeLine(down, up, 0, queue=16), 70, 2**22)
    write_replayable(tmp_path)
    errors = errors_of(tmp_path, down, up, 0, 70)
    assert max(map(abs, (errors.down, errors.up, errors.rtt))) < 0.1
    assert found.outages == [pytest.approx((15, 17.2), abs=0.5), pytest.approx((35, 47), abs=0.5)]
    assert found.loss == 0


@pytest.mark.parametrize("mode", ["drop", "hold"])
@pytest.mark.parametrize("ways", [("down", "up"), ("down",), ("up",)])
@pytest.mark.parametrize("start", [5.6, 7.1, 8.4])
def test_an_outage_just_over_two_seconds_is_seen_whatever_its_kind(tmp_path, mode, ways, start):
    found = record(tmp_path, slow_3g().outage(start, start + 2.2, mode, ways), 14)
    assert found.outages == [pytest.approx((start, start + 2.2), abs=0.75)]


def test_loss_is_no_outage_and_takes_nothing_from_capacity(tmp_path):
    found = record(tmp_path, FakeLine(20e3, 18e3, 1.3, loss=0.03), 400)
    write_replayable(tmp_path)
    link = read_profile("typical.json", tmp_path).link
    assert (found.outages, link.down, link.up) == ([], 20e3, 18e3)
    assert (link.rtt, link.loss) == (pytest.approx(1.3, rel=0.01), pytest.approx(0.03, abs=0.015))


@pytest.mark.parametrize(("budget", "seconds"), [(80_000, 30), (200_000, 1500), (600_000, 60)])
def test_the_budget_lasts_to_the_end_and_is_never_passed(tmp_path, budget, seconds):
    line = FakeLine(20e6, 5e6, 0.05)
    found = record(tmp_path, line, seconds, budget)
    assert 0.7 * budget < line.carried <= found.spent <= budget
    assert found.seconds >= seconds
    assert max(samples.times[-1] for samples in found.capacities.values()) > seconds * 0.6


def test_a_power_cut_at_any_moment_makes_no_budget_anew_and_keeps_the_log(tmp_path):
    """The disk is copied as the power goes, so nothing that is written on the way out counts."""
    budget, carried, folder = 300_000, 0, tmp_path / "0"
    for life in range(1, 30):
        line, disk = slow_3g(), tmp_path / str(life)
        line.at(1.3 + life % 7, lambda a=folder, b=disk: (shutil.copytree(a, b), fail(SystemExit)()))
        try:
            record(folder, line, 60, budget)
            break
        except SystemExit:
            folder = disk
            with (folder / "log.jsonl").open("ab") as log:
                log.write(b'{"format":1,"stre\0\0\0')
        finally:
            carried += line.carried
        assert carried <= survey(read_journal(folder)).spent <= budget
    found = survey(read_journal(folder))
    assert carried <= budget
    assert (found.seconds, found.outages) == (60, [])
    assert found.stretches > 10
    assert "400 kbit/s" in write_replayable(folder)


def test_a_recording_that_has_had_its_time_sends_nothing_more(tmp_path):
    record(tmp_path, slow_3g(), 10)
    assert record(tmp_path, line := slow_3g(), 10).seconds == 10
    assert line.carried == 0
    assert record(tmp_path, slow_3g(), 15).seconds == 15


def test_starting_again_in_an_outage_records_it(tmp_path):
    record(tmp_path, slow_3g(), 10)
    found = record(tmp_path, slow_3g().outage(0, 30).outage(45, 99), 60)
    assert found.outages == [pytest.approx((10, 40), abs=0.5), pytest.approx((55, 60), abs=0.5)]


def test_a_wrong_key_is_said_and_is_no_outage(tmp_path):
    record(tmp_path, slow_3g(), 10)
    with pytest.raises(InputError, match="did not answer"):
        record(tmp_path, line := slow_3g(), 3600, key=b"another key")
    assert line.carried < 2500
    found = record(tmp_path, slow_3g(), 20)
    assert (found.seconds, found.outages) == (20, [])


def test_a_host_that_sleeps_records_no_outage(tmp_path):
    line = slow_3g()
    found = record(tmp_path, line.at(5.2, lambda: setattr(line, "time", 600)), 12)
    assert (found.seconds, found.stretches, found.outages, found.loss) == (12, 2, [], 0)


def test_a_host_that_stalls_often_does_not_use_its_budget_early(tmp_path):
    line = FakeLine(2e6, 1e6, 0.1)
    for time in range(20, 600, 20):
        line.at(time, lambda: setattr(line, "time", line.time + 2))
    found = record(tmp_path, line, 500, 500_000)
    assert min(samples.times[-1] for samples in found.capacities.values()) > 400


def test_an_endpoint_that_starts_again_is_no_outage_of_the_site(tmp_path):
    line = slow_3g()
    line.at(5, lambda: setattr(line, "endpoint", None))
    found = record(tmp_path, line.at(11, lambda: setattr(line, "endpoint", Endpoint(KEY))), 20)
    assert (found.outages, found.loss) == ([], 0)
    assert "Not counted: 6s of silence" in write_replayable(tmp_path)


def test_a_scenario_replays_a_recording_that_was_carried_elsewhere(tmp_path):
    record(tmp_path / "clinic", slow_3g().outage(50, 55), 60)
    assert "start: 30s" in write_replayable(tmp_path / "clinic")
    folder = (tmp_path / "clinic").rename(tmp_path / "moved")
    condition = link_condition({}, profile=str(folder / "profile.json"))
    assert [trace.mean_rate for trace in read_traces(condition).values()] == pytest.approx(
        [367e3, 183e3], rel=0.02
    )
    assert condition.faults == []
    typical = json.loads((folder / "typical.json").read_text())
    assert typical["tags"] == ["intermittent", "low-bandwidth", "high-latency"]
    assert read_trace(folder / "trace.csv", "up").times[-1] == pytest.approx(60, abs=0.1)


def test_the_endpoint_sends_a_train_once_and_only_to_whom_it_has_answered():
    endpoint = Endpoint(KEY)

    def ask(number, ticket, sender=SITE, at=0.0, key=KEY):
        return list(endpoint.answer(pack(key, Request(number, 50, 9000, ticket)), sender, at))

    [small] = ask(1, NO_TICKET)
    ticket = read_reply(KEY, small).ticket
    assert len(small) < 30
    assert list(map(len, ask(2, ticket))) == [LARGEST] * 50
    assert ask(2, ticket) == ask(3, ticket, key=b"another key") == list(endpoint.answer(b"", SITE, 0)) == []
    assert len(ask(4, ticket, sender=("127.0.0.2", 1))) == len(ask(5, ticket, at=200)) == 1
