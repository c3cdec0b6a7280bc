import math
from collections import Counter

import pytest

from testbed.errors import InputError
from testbed.rig.load.generators import workers_needed
from testbed.workload.workload import Share


def by_second(workload):
    counts = Counter(map(math.floor, workload.scored.times))
    return [counts[second] for second in range(max(counts) + 1)]


def test_ramps_and_bursts(workload):
    ramp = {"to": "50/s", "at": "1s", "for": "2s"}
    assert by_second(workload(rate="10/s", ramp=ramp, duration=4)) == [10, 20, 40, 50]
    assert by_second(workload(rate="50/s", ramp={"to": "10/s"}, duration=2)) == [40, 20]
    bursts = {"at": "1s", "for": "1s", "rate": "9/s", "every": "3s"}
    assert by_second(workload(rate="2/s", bursts=bursts, duration=6)) == [2, 9, 2, 2, 9, 2]
    seeded = {"rate": "100/s", "ramp": ramp | {"to": "900/s"}, "arrivals": "poisson"}
    whole, short = workload(duration=4, **seeded), workload(duration=2, **seeded)
    assert by_second(whole) == pytest.approx([100, 300, 700, 900], rel=0.2)
    assert short.scored.times == whole.scored.times[: short.scheduled]
    with pytest.raises(InputError, match="limit of 1,000,000"):
        workload(ramp={"to": "20000/s"}, duration=200)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("t.csv", "TIMESTAMP,n\n" + "".join(f"2023-11-16 18:17:0{s}799600,4\n" for s in (3.9, 4.4, 5.9))),
        ("t.csv", "n;Time\r\n1;2024-01-01T05:30:02+05:30\r\n2;2024-01-01T00:00Z\r\n3;2024/01/01 00:00:00.5"),
        ("t.csv", "10\n10.5\n12\n"),
        *(("t.csv", f"{name}\n0\n500\n2000\n") for name in ("offset_ms", "ms", "time [ms]", "elapsedMs")),
        ("t.csv", "time_us\n99999000000\n99999500000\n100001000000\n"),
        ("t.csv", "items\n0\n0.5\n2\n"),
        ("t.csv", "timestamp_ms\n202405011817\n20240501181700500\n20240501181702\n"),
        ("t.csv", "20240501181759\n20240501181759.5\n20240501181801\n"),
        ("t.jsonl", '{"ts": 1700000000000}\n{"ts": 1700000000500}\n{"ts": 1700000002000}\n'),
    ],
)
def test_a_trace_is_replayed_and_repeats(workload, tmp_path, name, text):
    (tmp_path / name).write_text(text)
    assert workload(rate=None, arrivals={"trace": name}, duration=5).scored.times == [0, 0.5, 2, 3, 3.5]
    assert workload(rate="2/s", arrivals={"trace": name}, duration=1.5).scored.times == [0, 0.25, 1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b\n1,2\n", "say with `column`"),
        ("time\n1\nsoon\n", r"t\.csv:3: time is 'soon'"),
        ("time\n1\nnan\n", r"t\.csv:3"),
        ("time\n45246.7618\n45246.7625\n", "spreadsheet"),
        ("time\n01/02/2024 10:00\n", "must be a time such as"),
        ("time\n1\n1\n", "two different times"),
    ],
)
def test_bad_traces(workload, tmp_path, text, message):
    (tmp_path / "t.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        workload(arrivals={"trace": "t.csv"})


def test_shares_hold_each_request_once(workload):
    whole = workload(rate="7/s", duration=3, warmup=1)
    shares = [[arrival for _, arrival in whole.numbered(Share(offset, 3), 5)] for offset in range(3)]
    assert sorted(arrival for share in shares for arrival in share) == sorted(whole.requests())
    later = Share(1, 4, since=0.9)
    assert list(whole.numbered(later, 5)) == [
        p for p in whole.numbered(Share(), 5) if later.holds(p[0], p[1].at)
    ]


def test_workers_follow_the_busiest_second(workload):
    calm, busy = (
        workload(rate="5/s"),
        workload(duration=3, bursts={"at": "1s", "for": "1s", "rate": "2500/s"}),
    )
    assert [workers_needed([calm] * 30, 8), workers_needed([busy], 8), workers_needed([busy], 2)] == [1, 3, 2]
