import pytest

from testbed.spec.gates import parse_correct, parse_gate


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("success_rate >= 80% during black out", ("success_rate", ">=", 0.8, "black out")),
        ("Latency_P95≤1.5 s", ("latency_p95", "<=", 1.5, None)),
        ("peak_memory < 1GB", ("peak_memory", "<", 2**30, None)),
        ("wer <= 150%", ("wer", "<=", 1.5, None)),
        ("oom_kills = 0", ("oom_kills", "==", 0, None)),
        ("quality > 0.5", ("quality", ">", 0.5, None)),
    ],
)
def test_a_gate_is_read(text, parts):
    gate = parse_gate(text)
    assert (gate.metric, gate.op, gate.value, gate.during) == parts


@pytest.mark.parametrize(
    ("parse", "text", "message"),
    [
        (parse_gate, "sucess_rate >= 80%", "did you mean 'success_rate'"),
        (parse_gate, "success_rate >= 80", "needs a unit"),
        (parse_gate, "success_rate >= 800%", "never over 100%"),
        (parse_gate, "quality > 100%", "never over 100%"),
        (parse_gate, "oom_kills < 0", "never below 0"),
        (parse_gate, "retry_amplification <= 2 after rush", "write `during rush`"),
        (parse_gate, "error_rate <= 1% after rush for each site", "takes one of"),
        (parse_gate, "be quick", "is not a gate"),
        (parse_correct, "50%", "such as >= 50%"),
        (parse_correct, ">= 50", "needs a unit"),
        (parse_correct, ">= 150%", "over 100%"),
        (parse_correct, "!= 50%", "unknown comparison"),
    ],
)
def test_a_mistake_is_named(parse, text, message):
    with pytest.raises(ValueError, match=message):
        parse(text)


def test_correct_is_a_threshold():
    assert [parse_correct(">= 50%").holds(score) for score in (0.49, 0.5)] == [False, True]
    assert [parse_correct("≤0.3").holds(score) for score in (0.3, 0.31)] == [True, False]
