"""When hanging up on the run's certificate is taken for pinning."""

import pytest

from testbed.scoring.findings.certificates import pinned_certificates
from testbed.scoring.recording.names import Names


@pytest.mark.parametrize(
    ("dropped", "used", "pins"), [(1, 0, True), (10, 10, True), (2, 2, False), (5, 100, False), (0, 0, False)]
)
def test_a_timeout_now_and_then_is_not_pinning(dropped, used, pins):
    found = pinned_certificates(Names({}, {}, {("app", "llm"): (dropped, used)}))
    assert [remark.service for remark in found] == ["app"] * pins
