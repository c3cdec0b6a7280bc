import html
import re
import sys

import pytest
from typer.testing import CliRunner

from testbed.cli import app
from testbed.errors import RigError
from testbed.report.card.page import card_pdf
from tests.support.histories import BLACKOUT, Run, between
from tests.support.pages import GATES, browse, clinic, in_browser, needs_browser, reported, wordy

DOUBT = {"type": "doubt", "t": 1, "kind": "odd", "detail": "the link ran late"}
FIELDS = ["System", "Version", "Intended use", "Application", "Deployment context", "System boundary"]
FIELDS += ["Reference", "Stressed", "Severe", "Worst subgroup", "Failure handling", "Evidence status"]
# The gap above the footer, how far anything reaches to the right, and the page's height.
LAYOUT = """page => {
  const box = name => page.querySelector(name).getBoundingClientRect();
  const rights = [...page.querySelectorAll('main p, main td, main h1, main h2, .found, .ladder div')];
  return [box('footer').top - box('main').bottom,
          box('main').right - Math.max(...rights.map(part => part.getBoundingClientRect().right)),
          box('.page').height];
}"""


def read(folder):
    body = (folder / "card.html").read_text().partition("<body>")[2]
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", body)).split())


def test_every_field_is_there_and_an_empty_one_says_so(tmp_path):
    text = read(reported(clinic(tmp_path, card={"intended_use": "Dosing questions"})))
    assert [field for field in FIELDS if field not in text] == []
    for label in ("System:", "Version:", "Declared", "Region:", "Review:", "Escalation:", "Monitoring:"):
        assert f"{label} not stated" in text
    for part in (
        "Intended use Dosing questions",
        "Lab only",
        "Severe not run",
        "Rollout rule.",
        "low-bandwidth",
    ):
        assert part in text
    assert "28 of 30 requests got a right answer from a fallback" in text
    assert "Resilience (weight 25%) = successes ÷ requests" in text


@pytest.mark.parametrize(
    ("kind", "keys", "advice"),
    [
        ("fallback", {}, "Pilot only 2 of 2 gates passed"),
        ("timeout", {}, "Not ready 1 of 2 gates failed"),
        ("timeout", {"extra": [DOUBT]}, "No recommendation The testbed cannot vouch"),
        ("fallback", {"expect": []}, "No recommendation The scenario sets no gates"),
        ("ok", {"profile": None, "timeline": [], "expect": ["error_rate <= 5%"]}, "No recommendation"),
    ],
)
def test_the_recommendation_follows_its_rule(tmp_path, kind, keys, advice):
    assert f"Rollout recommendation {advice}" in read(reported(clinic(tmp_path, kind, **keys)))


def test_lax_gates_do_not_earn_a_pilot(tmp_path):
    run = Run(tmp_path, profile="3G", expect=["timeout_rate <= 5%"]).play(between(0, 40, "wrong"))
    assert "Not ready Fewer than half of its requests succeeded" in read(reported(run))


def test_a_failed_gate_stands_by_the_score_and_first_among_many(tmp_path):
    gates = [f"latency_p50 <= {seconds}s" for seconds in range(1, 9)] + ["latency_max <= 1ms"]
    text = read(reported(clinic(tmp_path, expect=gates)))
    assert re.search(r"Suitability \d+ / 100 1 gate failed", text)
    assert "team set FAIL Longest wait at most 1 ms" in text
    assert "5 more in report.html, of which 0 failed" in text


def test_a_doubted_run_neither_blames_nor_clears_the_system(tmp_path):
    text = read(reported(clinic(tmp_path, "timeout", [DOUBT])))
    assert "the link ran late" in text
    assert re.search(r"/ 100 Not to be trusted", text)
    assert not re.search("PASS|FAIL", text)


def test_unchecked_answers_are_not_called_right(tmp_path):
    run = Run(tmp_path, profile="3G", timeline=[BLACKOUT], expect=GATES).play(lambda at: {"fields": {}})
    text = read(reported(run))
    assert "got a reply in time, right or not" in text
    assert "Quality unmeasured" in text
    assert "Right answer in time" not in text


def test_a_simulated_model_is_declared_however_many_notes_there_are(tmp_path):
    notes = [{"type": "note", "t": 1, "kind": "odd", "detail": f"{n} " + "long " * 80} for n in range(30)]
    services = {"app": {"image": "app"}, "llm": {"builtin": "llm", "site": "cloud"}}
    run = clinic(tmp_path, extra=notes, services=services)
    text = read(reported(run))
    assert run.plan.conditions["stressed"].notes[0][1:80] in text
    assert "llm (simulated) on cloud" in text


@pytest.fixture(scope="module")
def full_cards(tmp_path_factory):
    texts = [(5,), (20,), (40,), (60,), (120,), (1000,), (30, "W"), (1000, "W"), (300, "診療所の看護師")]
    return [reported(wordy(tmp_path_factory.mktemp("card"), *text)) / "card.html" for text in texts]


@needs_browser
def test_the_card_fits_one_page_however_much_it_has_to_say(tmp_path, full_cards):
    layouts = in_browser(tmp_path, [card.read_text() for card in full_cards], LAYOUT)
    assert len(layouts) == len(full_cards)
    for gap, margin, height in layouts:
        assert gap >= 0
        assert margin >= -1
        assert height <= 297 / 25.4 * 96
    browse(tmp_path, f"--print-to-pdf={tmp_path / 'card.pdf'}", full_cards[-2])
    assert len(re.findall(rb"/Type\s*/Page\b", (tmp_path / "card.pdf").read_bytes())) == 1


def test_the_pdf_is_one_a4_page_with_nothing_under_its_footer(full_cards):
    weasyprint = pytest.importorskip("weasyprint", reason="the `pdf` extra is not installed")
    for card in (full_cards[0], full_cards[5]):
        [page] = weasyprint.HTML(string=card.read_text()).render().pages
        assert (round(page.width), round(page.height)) == (794, 1123)
        boxes = {box.element_tag: box for box in reversed([*page._page_box.descendants(placeholders=True)])}
        assert boxes["main"].position_y + boxes["main"].height <= boxes["footer"].position_y


def test_the_command_writes_the_card_of_a_failed_run_and_succeeds(tmp_path):
    pytest.importorskip("weasyprint", reason="the `pdf` extra is not installed")
    clinic(tmp_path, "timeout").score()
    assert CliRunner().invoke(app, ["card", str(tmp_path), "--pdf"]).exit_code == 0
    assert (tmp_path / "card.pdf").read_bytes().startswith(b"%PDF")
    assert "| Escalation | No reply in time | 23.3% | 16-32% |" in (tmp_path / "oversight.md").read_text()


def test_without_the_extra_a_pdf_is_refused_with_the_remedy(monkeypatch):
    monkeypatch.setitem(sys.modules, "weasyprint", None)
    with pytest.raises(RigError, match=r"lowres-testbed\[pdf\]"):
        card_pdf("")


def test_answers_to_rows_with_a_blank_expected_are_not_called_right(tmp_path):
    blank = {"fields": {"expected": ""}, "row": 99, "body": '{"answer": "Lyon", "degraded": true}'}
    run = Run(tmp_path, profile="3G").play(between(0, 54, blank))
    text = read(reported(run))
    assert "108 of 120 answers had no expected one" in text
    assert "right answer" not in (text + (tmp_path / "oversight.md").read_text()).lower()
    assert "108 of the answers were not checked" in run.score().notes[0].text
