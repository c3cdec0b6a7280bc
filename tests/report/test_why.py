"""The reasons in each report, and the requests that the page opens up."""

import io
import re

import pytest
from rich.console import Console

from testbed.report.run_page import page
from testbed.report.terminal import print_summary
from tests.support.histories import ZERO
from tests.support.journeys import System, arrivals
from tests.support.pages import in_browser, needs_browser, reported

ODD = "<img src=x>\u202e" + "W" * 400


def slow_index(path):
    system = System(path, "latency_p95 <= 2s", profile="3G")
    system.uses(app={"busy": 0.2, "throttled": 0.1}, index={"busy": 0.02})
    for number, at in enumerate(arrivals(2)):
        t = system.call(at, "index", 2 if number % 5 == 4 else 0.01)
        system.events.append(
            {"type": "log", "t": ZERO + t, "service": "index", "line": f"scan {number} {ODD}"}
        )
        t = system.call(t, "llm", 0.1, 503, replied=0.09, delivered=0.05, sent=90)
        t = system.call(t + 0.2, "llm", 1, replied=0.7, delivered=0.6, sent=90)
        timing = {"server-timing": f"embed;dur=12, {ODD};dur=3"}
        changes = {"body": ODD} if number == 7 else {"ttft": t - at - 0.3}
        system.request(at, t + number / 1e4, headers=timing, **changes)
    return system.saved()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return reported(slow_index(tmp_path_factory.mktemp("why")))


def test_every_report_names_the_slow_service(folder, tmp_path):
    console = Console(file=io.StringIO(), width=200)
    print_summary(slow_index(tmp_path).score(), console)
    files = [
        (folder / name).read_text() for name in ("summary.md", "report.html", "junit.xml", "result.json")
    ]
    for text in (console.file.getvalue(), *files):
        assert "index itself was slow to answer POST /work" in text
        assert "2 s of 3.3 s (and 10 ms of a quick request), in all 12 slow requests, from 2.0 s" in text


def test_the_slowest_request_is_opened_with_its_calls_and_their_logs(folder):
    html = (folder / "report.html").read_text()
    first = re.sub(r"<[^>]*>|&nbsp;", " ", html.partition('id="slowest"')[2].partition("</details>")[0])
    first = " ".join(first.split())
    for part in ("at 29.50 s", "most in index", "try 1 · 100 ms, status 503", "try 2", "first token after"):
        assert part in first
    assert "upload 600 ms, wait 100 ms, download 300 ms" in first
    assert "scan 59" in first and "embed 12 ms" in first
    assert html.count("the service&#39;s CPU") == html.count("the service&#39;s memory") == 2


def test_a_page_that_would_be_too_large_opens_fewer_requests(folder, tmp_path, monkeypatch):
    whole = (folder / "report.html").read_bytes()
    monkeypatch.setattr(page, "LARGEST", len(whole) - 1)
    smaller = (reported(slow_index(tmp_path)) / "report.html").read_bytes()
    assert 0 < smaller.count(b'class="opened"') < whole.count(b'class="opened"')


@needs_browser
def test_the_page_fits_a_phone_and_all_that_scrolls_takes_the_keyboard(folder, tmp_path):
    script = """page => [360, 1280].map(width => {
      page.defaultView.frameElement.width = width;
      page.querySelectorAll('details').forEach(one => one.open = true);
      const root = page.documentElement;
      const scrolling = [...page.querySelectorAll('body *')].filter(one =>
        one.scrollWidth > one.clientWidth + 1 && page.defaultView.getComputedStyle(one).overflowX == 'auto');
      const unreachable = scrolling.filter(one => one.getAttribute('tabindex') !== '0');
      return [root.scrollWidth - root.clientWidth, unreachable.length, page.querySelectorAll('img').length];
    })"""
    assert in_browser(tmp_path, [(folder / "report.html").read_text()], script) == [[[0, 0, 0]] * 2]
