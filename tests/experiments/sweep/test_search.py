import pytest
from hypothesis import given
from hypothesis import strategies as st

from testbed.errors import InputError
from testbed.experiments.sweep.search import parse_search
from testbed.spec.quantities import parse_bit_rate, parse_duration, parse_share, parse_size

MEMORY = "sites.device.hardware.memory=32MB..8GB"


def searched(text, verdict_at):
    search, verdicts = parse_search(text, "10%"), {}
    while (bracket := search.advance(verdicts)).status == "searching":
        verdict = verdict_at(bracket.next)
        verdicts[bracket.next] = {True: "pass", False: "fail"}.get(verdict, verdict)
    return bracket, len(verdicts)


@given(st.integers(32 * 2**20 + 1, 8 * 2**30))
def test_any_need_in_a_256_fold_range_is_found_within_a_tenth_in_seven_runs(need):
    bracket, runs = searched(MEMORY, lambda value: parse_size(value) >= need)
    assert parse_size(bracket.fails) < need <= parse_size(bracket.passes) <= need * 1.1
    assert runs <= 7


@pytest.mark.parametrize(
    ("text", "parse", "passes", "limit"),
    [
        ("timeline.blackout.for=500ms..2m", parse_duration, lambda x: x <= 17, 17),
        ("links.uplink.down=2Mbit..20kbit", parse_bit_rate, lambda x: x >= 99e3, 99e3),
        ("links.uplink.loss=0..50%", parse_share, lambda x: x <= 0.07, 0.07),
        ("sites.device.hardware.cores=1..16", int, lambda x: x >= 3, 3),
        ("services.app.environment.BATCH=1..500", int, lambda x: x <= 40, 40),
        ("services.app.environment.rate=1..500", int, lambda x: x >= 40, 40),
    ],
)
def test_each_kind_of_value_whichever_end_is_hard(text, parse, passes, limit):
    bracket, _ = searched(text, lambda value: passes(parse(value)))
    assert passes(parse(bracket.passes)) and not passes(parse(bracket.fails))
    assert parse(bracket.passes) == pytest.approx(limit, rel=0.1)


def test_an_end_is_played_before_anything_is_said_of_it():
    assert dict(searched(MEMORY, lambda value: True)[0]).items() >= {
        ("status", "always_passes"),
        ("passes", "32MB"),
    }
    assert dict(searched(MEMORY, lambda value: False)[0]).items() >= {
        ("status", "always_fails"),
        ("fails", "8192MB"),
    }


def test_an_inconclusive_run_moves_neither_end():
    bracket, runs = searched(MEMORY, lambda value: value == "512MB" or "inconclusive")
    assert dict(bracket) == {"status": "inconclusive", "passes": "512MB", "fails": None, "next": "128MB"}
    assert runs == 2


@pytest.mark.parametrize(
    "text", ["a=1MB", "a=1MB..2s", "a=1GB..1024MB", "=1..2", "a=1,5GB..2GB", "a=-1..4", "a=1..2..3"]
)
def test_a_bad_range_is_refused(text):
    with pytest.raises(InputError, match="--find"):
        parse_search(text, "10%")
