from tests.support.histories import BLACKOUT, Run, kinds, traffic

MB = 2**20
# A megabyte each way before the first request, and 50 kB more in each second.
SAMPLES = [traffic(-2), traffic(-0.02, MB), *(traffic(at, MB + at * 25_000) for at in range(1, 61))]


def test_what_is_fetched_in_starting_is_reported_and_gated(tmp_path):
    gates = ["bytes_per_request <= 30kB", "startup_bytes <= 1MB", "total_bytes <= 4MB"]
    result = Run(tmp_path, timeline=[BLACKOUT], expect=gates).play(extra=SAMPLES).score()
    stressed = result.conditions["stressed"]
    assert (stressed.metrics["startup_bytes"], stressed.metrics["total_bytes"]) == (2 * MB, 2 * MB + 3e6)
    assert [gate.verdict for gate in result.gates] == ["pass", "fail", "fail"]
    during = stressed.during["blackout"].metrics
    assert (during["startup_bytes"], during["total_bytes"]) == (None, 750_000)


def test_a_start_that_failed_gives_only_lower_bounds(tmp_path):
    stressed = Run(tmp_path).play(extra=SAMPLES[:2], status="start_failed").score().conditions["stressed"]
    assert stressed.metrics["total_bytes"] is None
    assert stressed.at_least["startup_bytes"] == stressed.at_least["total_bytes"] == 2 * MB


def test_what_a_carrier_did_is_a_finding_only_where_a_packet_met_it(tmp_path):
    counts = {"forgotten_connections": 3, "oversize_packets": 5, "packets_over_cap": 9}
    findings = Run(tmp_path).play(extra=[traffic(-1, carrier=counts)]).score().findings
    assert kinds(findings) == ["oversize_packets", "data_cap_spent"]
    assert "spent before time zero" in findings[1].text
