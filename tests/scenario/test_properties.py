"""Properties of the small languages in a scenario: quantities, phrases and gates."""

import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from testbed.spec import quantities
from testbed.spec.gates import OPERATORS, parse_gate
from testbed.spec.metrics import METRICS
from testbed.spec.phrases import Phrase, parse_phrase
from testbed.spec.presets import device_presets, link_presets

steadily = settings(deadline=None, derandomize=True, max_examples=200)
GAPS = st.sampled_from(["", " ", "  ", "\t", "\u00a0"])
CASES = st.sampled_from([str, str.lower, str.upper, str.title])
NUMBERS = st.decimals(min_value=0, max_value=10**6, places=3)
UNITS = {
    quantities.parse_duration: {"ms": 0.001, "s": 1, "min": 60, "m": 60, "h": 3600},
    quantities.parse_bit_rate: {"bit": 1, "kbit": 1000, "Mbit": 10**6, "Gbit/s": 10**9},
    quantities.parse_size: {"B": 1, "kB": 1024, "MB": 1024**2, "GiB": 1024**3},
    quantities.parse_rate: {"/s": 1, "/min": 1 / 60, "/h": 1 / 3600},
    quantities.parse_share: {"%": 0.01},
}


@steadily
@given(st.sampled_from([(p, *unit) for p in UNITS for unit in UNITS[p].items()]), NUMBERS, GAPS, CASES)
def test_a_quantity_is_its_number_times_its_unit(kind, number, gap, case):
    parse, unit, factor = kind
    slack = 0.5 if parse is quantities.parse_size else 1e-11
    assert parse(f"{gap}{number}{gap}{case(unit)}{gap}") == pytest.approx(
        float(number) * factor, abs=slack, rel=1e-12
    )


@steadily
@given(st.sampled_from(list(UNITS)), NUMBERS.filter(bool))
def test_a_bare_or_negative_number_is_never_guessed_at(parse, number):
    for text in (str(number), float(number), f"-{number}{next(iter(UNITS[parse]))}"):
        with pytest.raises(ValueError, match=r"needs a unit|is not a"):
            parse(text)


@steadily
@given(st.integers(0, 99), st.integers(0, 59), st.integers(0, 59), GAPS)
def test_the_parts_of_a_duration_add_up(hours, minutes, seconds, gap):
    total = quantities.parse_duration(f"{hours}h{gap}{minutes}m{gap}{seconds}s")
    assert total == hours * 3600 + minutes * 60 + seconds


@steadily
@given(st.integers(100, quantities.LONGEST_TIME * 1000))
def test_what_is_printed_can_be_typed_back(number):
    assert quantities.parse_size(quantities.format_size(number)) == pytest.approx(number, rel=0.05)
    assert quantities.parse_bit_rate(quantities.format_bit_rate(number)) == pytest.approx(number, rel=0.001)
    seconds = number / 1000
    assert quantities.parse_duration(quantities.format_duration(seconds)) == pytest.approx(seconds, rel=0.005)


def spelled(presets):
    return st.sampled_from([(name, word) for name, preset in presets.items() for word in preset.words])


@steadily
@given(
    spelled(link_presets()),
    spelled(device_presets()),
    st.integers(1, 16),
    st.integers(1, 8),
    CASES,
    st.data(),
)
def test_a_phrase_ignores_case_order_and_spacing(link, device, gigabytes, cores, case, data):
    gap = data.draw(GAPS)
    parts = [link[1], device[1], "intermittent", f"{gigabytes}{gap}GB", f"{cores}{gap}cores"]
    phrase = data.draw(st.sampled_from([", ", " + ", " ,  ", "; "])).join(data.draw(st.permutations(parts)))
    assert parse_phrase(case(phrase)) == Phrase(link[0], True, device[0], gigabytes * 2**30, cores)


BOUNDS = {
    "share": ("%", 0.01),
    "seconds": ("ms", 0.001),
    "bytes": ("kB", 1024),
    "joules": ("J", 1),
    "number": ("", 1),
}


@steadily
@given(st.sampled_from(list(METRICS)), st.sampled_from(list(OPERATORS)), st.integers(1, 99), GAPS, CASES)
def test_a_gate_is_read_as_it_was_written(metric, op, number, gap, case):
    unit, factor = BOUNDS[METRICS[metric].unit]
    text = f"{case(metric)}{gap}{op}{gap}{number}{gap}{unit}"
    gate = parse_gate(f"{text} {case('during')} Blackout")
    assert (gate.metric, gate.op, gate.during, gate.for_each) == (metric, op, "Blackout", None)
    assert gate.value == pytest.approx(number * factor)
    if METRICS[metric].is_of_requests:
        assert parse_gate(f"{text} for  each Language").for_each == "language"


PIECES = "3g pi 4 gb ms s % /s . , - 1 0 ² ٣ e9 inf nan >= = during core success_rate peak_memory \n"
NEAR_MISSES = st.lists(st.sampled_from([" ", *PIECES.split(" ")]), max_size=6).map("".join)


@settings(steadily, max_examples=500)
@given(st.text(max_size=30) | NEAR_MISSES)
def test_any_text_gives_a_value_or_a_message_of_our_own(text):
    for parse in (*UNITS, parse_phrase, parse_gate):
        try:
            value = parse(text)
        except ValueError as error:
            assert not str(error).startswith(("could not convert", "invalid literal"))
        else:
            assert parse not in UNITS or 0 <= value < math.inf
