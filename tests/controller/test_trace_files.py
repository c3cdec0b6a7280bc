import pytest

from testbed.controller.trace_files import LARGEST_TRACE, read_trace, read_traces
from testbed.errors import InputError
from tests.support.runs import REPOSITORY
from tests.support.wires import link_condition

RECORDED = REPOSITORY.parent / "shared/data/traces"
needs_recordings = pytest.mark.skipif(
    not RECORDED.exists(), reason="the recorded traces are not ours to ship"
)


@pytest.fixture
def read(tmp_path):
    def read(text, direction="down", name="trace"):
        (tmp_path / name).write_bytes(text.encode())
        return read_trace(tmp_path / name, direction)

    return read


def test_mahimahi(read):
    trace = read("\ufeff0\r\n5\r\n5\r\n 1000 \r\n\r\n")
    assert (trace.times, trace.rates, trace.mean_rate) == ([0, 0.005, 0.005, 1], None, 48_000)


@pytest.mark.parametrize(
    ("text", "times", "rates"),
    [
        ("time_s,down_kbps\n0,1\n2,0\n4,3\n", [1, 3, 5, 6], [0, 3e3, 1e3, 0]),
        ("1000\n3000\n3500\n6000\n", [0.5, 3, 4, 6], None),
    ],
)
def test_start_enters_the_same_loop_at_another_place(tmp_path, text, times, rates):
    (file := tmp_path / "trace").write_text(text)
    [trace] = read_traces(link_condition({"trace": {"down": str(file), "start": "3s"}})).values()
    assert (trace.times, trace.rates) == (times, rates)
    with pytest.raises(InputError, match="`start` is past its end; it lasts 6 s"):
        read_traces(link_condition({"trace": {"down": str(file), "start": "1m"}}))


def test_sabre_is_weighted_by_duration_and_its_latency_is_left_out(read):
    trace = read(
        '[{"duration_ms": 1000, "bandwidth_kbps": 800, "latency_ms": 100},'
        ' {"duration_ms": 3000, "bandwidth_kbps": 0, "latency_ms": 100}]'
    )
    assert (trace.times, trace.rates, trace.rtts, trace.mean_rate) == ([1, 4], [800e3, 0], None, 200e3)


def test_the_irish_log_averages_a_repeated_second_and_skips_idle_rows(read):
    rows = ["49.59,100,D", "49.59,300,D", "50.00,0,I", "50.01,-,D", "50.02,0,D", "50.03,50,D"]
    text = "Timestamp,DL_bitrate,State\n" + "\n".join(f"2019.12.16_11.{row}" for row in rows)
    assert (read(text).times, read(text).rates) == ([3, 4, 6], [200e3, 0, 50e3])
    with pytest.raises(InputError, match="records no uplink"):
        read(text, "up")


@pytest.mark.parametrize(
    "text",
    [
        "time_s,down_kbps,up_kbps,rtt_ms\n0,1500,400,200\n60,0,0,\n120,250,100,900\n",
        "time,down,up,rtt\n0s,1.5Mbit,400kbit,200ms\n1m,0,0,-\n2m,250 kbps,0.1Mbps,0.9s\n",
        "Gulu road\n\nTime (ms);Download (Mbps);Upload [Mbps];Ping (s);Note\n"
        "5000;1.5;.4;0.2;a\n65000;0;0;;b\n1.25E+05;2.5e-1;0.1;0.9;c\n",
        "time\tup_kbps\tdown_kbps\trtt_ms\n9:59:30\t400\t1500\t200\n10:00:30\t0\t0\t\n10:01:30\t100\t250\t900\n",
        "timestamp,down_kbps,up_kbps,rtt_ms\n2026-03-14 23:59,1500,400,200\n"
        "2026-03-15T03:00:00+03:00,0,0,\n2026-03-15T00:01:00.000Z,250,100,900\n",
    ],
)
def test_a_field_log_reads_the_same_however_it_is_written(read, text):
    down, up = read(text), read(text, "up")
    assert down.times == up.times == [60, 120, 180]
    assert (down.rates, up.rates) == ([1.5e6, 0, 250e3], [400e3, 0, 100e3])
    assert down.rtts == [0.2, 0.2, 0.9]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (" \n", "the trace is empty"),
        ("0\n0\n", "never carries anything"),
        ("5\n6.5\n", "trace:2: '6.5' is not a whole number"),
        ("5\n4\n", "trace:2: time goes backwards"),
        ("[1, 2", "trace:1: not valid JSON"),
        ("[" * 100_000, "expected a list of objects"),
        ('{"duration_ms": 1}', "expected a list of objects"),
        ('[{"duration_ms": 1, "bandwidth_kbps": 1}, {"duration_ms": NaN}]', "item 2 needs a duration_ms"),
        ("time_s,down_kbps\n", "no rows"),
        ("time_s,down_kbps\n0,5\n", "two different times"),
        ("time_s,up_kbps\n0,5\n1,5\n", "no column for down"),
        ("time_s,down\n0,5\n1,5\n", "trace:2: down: 5 needs a unit.*down_kbps or down_mbps"),
        ("time_s,down_kbps\n0,5\n1,-5\n", "trace:3: down_kbps: '-5' is not a bit rate"),
        ("time_s;down_kbps\n0;1,5\n1;5\n", "write decimals with a point"),
        *(
            (f"time_s,{heading}\n0,5\n1,5\n", "reads as bytes a second")
            for heading in ("down (MB/s)", "down_kBps", "down_MBps", "down_Bps", "DOWN_KB_S")
        ),
        ("time_s,down_kbps\n3,5\n1,5\n", "trace:3: time goes backwards"),
        ("time,down_kbps\n01/02/2026 09:30:00,5\n", "as 2026-03-14 09:30:00"),
        ("time,down_kbps\n09:30,5\n", "as 09:30:00"),
        ("time,down_kbps\n25:30:00,5\n", "trace:2: time: hour must be"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_trace_names_the_cause(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


@pytest.mark.parametrize(
    ("header", "seconds", "rate", "rtt"),
    [
        ("time_min,Download (Mb/s),latency_ms", 60, 1e6, 1e-3),
        ("time_ms,down_kb/s,rtt_msec", 1e-3, 1e3, 1e-3),
        ("TIME_S,DOWN_KBPS,RTT_US", 1, 1e3, 1e-6),
        ("time_s,down_kbit_s,avg_rtt_ms", 1, 1e3, 1e-3),
        ("timeMs,downloadMbps,rtt_ms_avg", 1e-3, 1e6, 1e-3),
    ],
)
def test_a_heading_gives_its_unit(read, header, seconds, rate, rtt):
    trace = read(f"Site 4\n{header}\n0,1,1\n1,1,1\n")
    assert (trace.times[0], trace.rates[0], trace.rtts[0]) == (seconds, rate, rtt)


@pytest.mark.parametrize("heading", ["rtt_min", "max_rtt_ms", "PingAvgTime", "delay_ms", "Round trip (ms)"])
def test_what_may_be_a_round_trip_is_never_dropped_unasked(read, tmp_path, heading):
    with pytest.raises(InputError, match=r"may be the round trip.*use_rtt: false"):
        read(f"time_s,down_kbps,{heading}\n0,1,1\n1,1,1\n")
    assert read_trace(tmp_path / "trace", "down", use_rtt=False).rtts is None
    assert read("time_s,down_kbps,starttime,mapping\n0,1,1,1\n1,1,1,1\n").rtts is None


def test_a_trace_past_the_limit_is_refused(tmp_path):
    with (tmp_path / "trace").open("wb") as file:
        file.truncate(LARGEST_TRACE + 1)
    with pytest.raises(InputError, match="larger than the limit"):
        read_trace(tmp_path / "trace", "down")


@needs_recordings
@pytest.mark.parametrize(
    ("name", "seconds", "kbit"),
    [
        ("Verizon-EVDO-driving.down", 1062.0, 521),
        ("Verizon-EVDO-driving.up", 1064.7, 843),
        ("CityDrive", 300.0, 8760),
        ("report.2010-09-21_0742CEST.json", 1133.7, 680),
        ("report_train_0003.json", 540.9, 20922),
    ],
)
def test_recorded_traces_have_their_known_length_and_mean(name, seconds, kbit):
    trace = read_trace(RECORDED / name, "down")
    assert (trace.times[-1], trace.mean_rate / 1000) == pytest.approx((seconds, kbit), rel=0.002)


@needs_recordings
def test_the_recorded_irish_log_has_a_step_for_each_distinct_second():
    trace = read_trace(RECORDED / "B_2019.12.16_11.49.59.csv", "down")
    assert (len(trace.times), trace.times[-1]) == (401 - 59, 394)
    assert (trace.times[:2], trace.rates[:2]) == ([2, 3], [39e3, 72e3])
