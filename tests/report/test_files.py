import json
import re
from collections import Counter
from xml.etree import ElementTree

import jsonschema
import pytest
from markdown_it import MarkdownIt
from typer.testing import CliRunner

from testbed.cli import app
from testbed.report import files
from tests.support.histories import BLACKOUT, REPLIES, ZERO, Run, between, reply
from tests.support.pages import GATES, clinic, in_browser, needs_browser, reported
from tests.support.runs import called

FILES = ["result.json", "profile.json", "profile.schema.json", "card.html", "report.html", "junit.xml"]
FILES += ["summary.md", "oversight.md"]
ODD = "<script>x</script>\"'><img src=x>]]>\x1b[2J\x07 **b** [l](u) | `c` {{7*7}} www.a.test"
SPELT_OUT = ODD.replace("\x1b", r"\x1b").replace("\x07", r"\x07")


def log(at, line, service="app"):
    return {"type": "log", "t": ZERO + at, "service": service, "line": line}


def cases(folder):
    found = ElementTree.parse(folder / "junit.xml").iter("testcase")
    return {case.get("name"): [part.tag for part in case if part.tag != "system-out"] for case in found}


def only(run, name):
    run.plan = run.plan.only(name)
    return run.play(condition=name)


ENDINGS = {
    "pass": (lambda run: only(run, "stressed"), "complete", []),
    "only reference": (lambda run: only(run, "reference"), "complete", []),
    "only severe": (lambda run: only(run, "severe"), "complete", []),
    "never began": (lambda run: run, "broken", ["error"]),
    "start failed": (lambda run: run.play(status="start_failed", detail="boom"), "complete", ["failure"]),
    "interrupted": (lambda run: run.play(status="interrupted"), "interrupted", ["error"]),
    "cut off": (lambda run: run.save(run.history()[:5]), "running", ["error"]),
    "no requests": (lambda run: run.save([e for e in run.history() if "at" not in e]), "complete", ["error"]),
}


@pytest.mark.parametrize("ending", ENDINGS)
def test_every_file_is_written_however_the_run_ended(tmp_path, ending):
    play, status, verdict = ENDINGS[ending]
    keys = {"profile": "3G, pi 4", "timeline": [BLACKOUT], "expect": GATES, "severe": {"profile": "2G"}}
    folder = reported(play(Run(tmp_path, reference=True, **keys)), status)
    assert [name for name in FILES if not (folder / name).exists()] == []
    assert cases(folder)["verdict"] == verdict


def test_a_damaged_history_and_log_still_give_a_report(tmp_path):
    run = clinic(tmp_path, "timeout", [log(21, "fine")])
    with run.folder.history_path("stressed").open("a") as history:
        history.write('[1]\n{"type":"usage"}\n{"type":"request","at":20.0,"lo')
    with run.folder.log_path("stressed", "app").open("a") as file:
        file.write("[edited] by hand\n")
    page = (reported(run) / "report.html").read_text()
    assert "cut off or damaged" in page
    assert "fine" in page


def test_a_page_that_cannot_be_drawn_costs_no_other_file(tmp_path, monkeypatch):
    folder = reported(clinic(tmp_path))
    monkeypatch.setitem(files._ALL_FILES, "card.html", lambda run: 1 / 0)
    done = called("score", folder)
    assert done.returncode == 4 and "card.html: this is a bug in testbed" in done.stdout
    assert [name for name in FILES if not (folder / name).exists()] == ["card.html"]


@pytest.mark.parametrize(
    "verb, name", [("score", "junit.xml"), ("score", "result.json"), ("card", "oversight.md")]
)
def test_a_file_that_cannot_be_written_is_never_a_pass(tmp_path, verb, name):
    folder = reported(Run(tmp_path, expect=["success_rate >= 90%"]).play())
    assert called(verb, folder).returncode == 0
    (folder / name).unlink()
    (folder / name).mkdir()
    done = called(verb, folder)
    assert done.returncode == 4
    assert f"cannot write {folder / name}: Is a directory\nThe verdict is pass" in done.stdout
    assert [other for other in FILES if not (folder / other).is_file()] == [name]
    assert not list(folder.glob(".*"))


def test_scoring_again_gives_the_same_files(tmp_path):
    folder = reported(clinic(tmp_path, "timeout"))
    before = {name: (folder / name).read_bytes() for name in FILES}
    assert CliRunner().invoke(app, ["score", str(folder)]).exit_code == 1
    assert {name: (folder / name).read_bytes() for name in FILES} == before
    jsonschema.validate(json.loads(before["profile.json"]), json.loads(before["profile.schema.json"]))
    assert CliRunner().invoke(app, ["schema", "profile"]).stdout.encode() == before["profile.schema.json"]


def test_junit_fails_the_gate_that_failed_and_blames_nothing_in_a_doubted_run(tmp_path):
    failed = {GATES[0]: ["failure"], GATES[1]: [], "verdict": ["failure"]}
    assert cases(reported(clinic(tmp_path / "a", "timeout"))) == failed
    doubt = {"type": "doubt", "t": 1, "kind": "odd", "detail": "late"}
    assert cases(reported(clinic(tmp_path / "b", "timeout", [doubt]))) == {name: ["error"] for name in failed}


def test_a_failure_stands_in_every_report_beside_a_doubt_in_the_reference(tmp_path):
    run = Run(tmp_path, reference=True, timeline=[BLACKOUT], expect=GATES).play(between(20, 34, "timeout"))
    run.play(extra=[{"type": "doubt", "t": 1, "kind": "odd", "detail": "it ran late"}], condition="reference")
    folder = reported(run)
    assert cases(folder) == {GATES[0]: ["failure"], GATES[1]: [], "verdict": ["failure"]}
    for name in ("card.html", "report.html", "summary.md"):
        text = (folder / name).read_text()
        assert "1 of 2 gates failed" in text and "reference: it ran late" in text, name


@pytest.mark.parametrize("against", ["expected", "reference"])
def test_each_reply_is_graded_once_for_the_result_and_all_its_reports(tmp_path, against):
    calls = tmp_path / "calls.txt"
    (tmp_path / "rows.jsonl").write_text('{"input": "?", "expected": "Paris"}\n')
    (tmp_path / "g.py").write_text(
        f"def grade(answer, _):\n with open({str(calls)!r}, 'a') as f: print(answer, file=f)\n return 0"
    )
    load = {"score": "g.py:grade", "against": against, "dataset": "rows.jsonl"}
    run = Run(tmp_path, load, reference=True, duration="10s")
    for name in run.plan.conditions:
        run.play(lambda at, name=name: reply(answer=f"{name}-{at}"), condition=name)
    folder = reported(run)
    assert all((folder / name).exists() for name in FILES)
    graded = [f"{name}-{index / 2}" for name in run.plan.conditions for index in range(20)]
    assert Counter(calls.read_text().split()) == Counter(graded)


def test_a_note_is_on_every_report(tmp_path):
    note = {"type": "note", "t": 1, "kind": "odd", "detail": "unsynced writes were not tested"}
    folder = reported(clinic(tmp_path, extra=[note]))
    for name in ("card.html", "report.html", "junit.xml", "summary.md", "oversight.md"):
        assert "nsynced writes were not tested" in (folder / name).read_text()


def test_the_report_marks_each_request_where_and_as_it_was_judged(tmp_path):
    (tmp_path / "rows.jsonl").write_text('{"input": "?"}')
    run = Run(tmp_path, {"against": "reference", "dataset": "rows.jsonl"}, reference=True)
    run.play(lambda at: {"fields": {}}, condition="reference")
    run.play(lambda at: REPLIES["wrong" if 30 <= at < 33 else "ok"] | {"fields": {}})
    page = (reported(run) / "report.html").read_text()
    marks = re.findall(r'd="M([\d.]+) [^"]*"><title>(\w+) at', page.partition('id="reference"')[0])
    assert Counter(outcome for _, outcome in marks) == {"ok": 114, "wrong": 6}
    first, last = (float(marks[index][0]) for index in (0, 113))
    wrong = next(float(x) for x, outcome in marks if outcome == "wrong")
    assert (wrong - first) / (last - first) == pytest.approx(30 / 59.5, abs=0.001)


def test_a_failed_request_comes_with_the_log_around_it(tmp_path):
    logs = [
        log(15, "long before"),
        *(log(19.5 + n / 100, f"line {n}") for n in range(150)),
        log(40, "long after"),
    ]
    page = (reported(Run(tmp_path).play(between(20, 20.5, "wrong"), logs)) / "report.html").read_text()
    for part in ("What is the capital of France?", "Lyon", "line 50\n", " more)", "line 70\n"):
        assert part in page
    for part in ("long before", "line 0\n", "line 60\n", "long after"):
        assert part not in page


def test_a_rare_failure_is_shown_among_thousands_of_others(tmp_path):
    run = Run(tmp_path, {"rate": "50/s"}).play(lambda at: "wrong" if at == 31 else "timeout")
    page = (reported(run) / "report.html").read_text()
    assert "40 of 3,000" in page
    assert "share that succeeded" in page
    assert "Lyon" in page


@pytest.fixture(scope="module")
def odd_run(tmp_path_factory):
    card = {"system": ODD, "intended_use": ODD, "oversight": {"review": ODD}}
    keys = {"timeline": [BLACKOUT | {"name": ODD}], "expect": [f"error_rate < 1% during {ODD}"], "card": card}
    run = Run(tmp_path_factory.mktemp("odd"), {"group_by": "topic"}, name=ODD, **keys)
    odd = reply() | {"body": ODD + "\ud800\ufffe", "fields": {"input": ODD, "expected": "x", "topic": ODD}}
    note = {"type": "note", "t": 1, "kind": "odd", "detail": ODD + "\n# heading\ufffe"}
    return reported(
        run.play(
            lambda at: {20: odd, 21: {"end": "error", "error": ODD}}.get(at, "ok"), [log(20.5, ODD), note]
        )
    )


def test_users_text_stays_text_in_every_file(odd_run):
    for name in FILES:
        assert not re.search("[\x00-\x08\x0b-\x1f]", (odd_run / name).read_text())
    for name in ("card.html", "report.html"):
        assert not re.search("<script|<img", (odd_run / name).read_text())
    assert ElementTree.parse(odd_run / "junit.xml").find("testsuite").get("name") == SPELT_OUT
    for name in ("summary.md", "oversight.md"):
        tokens = MarkdownIt().enable("table").parse((odd_run / name).read_text())
        runs = [child for token in tokens for child in token.children or ()]
        assert not {token.type for token in tokens + runs} & {
            "html_inline",
            "html_block",
            "link_open",
            "image",
        }
        assert sum(SPELT_OUT in child.content for child in runs if child.type == "text") >= 4


@needs_browser
def test_users_text_stays_text_in_a_browser_and_nothing_is_fetched(odd_run, tmp_path):
    script = """page => [page.querySelectorAll('script, img, link, [src]').length,
      page.querySelector('h1').textContent,
      [...page.querySelectorAll('pre')].map(block => block.textContent)]"""
    pages = [(odd_run / name).read_text() for name in ("card.html", "report.html")]
    card, report = in_browser(tmp_path, pages, script)
    assert card[:2] == report[:2] == [0, SPELT_OUT]
    assert sum(SPELT_OUT in block for block in report[2]) == 4  # An input, a reply, and two views of the log.
    assert not any(re.search(r"url\((?!#)|@import|https?://", page) for page in pages)


@pytest.mark.parametrize("body", ["float(answer)", "answer"])
def test_only_the_report_quotes_replies(tmp_path, body):
    (tmp_path / "g.py").write_text(f"def grade(answer, expected): return {body}")
    failed = {"end": "error", "error": "the stream reported an error: bad prompt Amina"}
    run = Run(tmp_path, {"score": "g.py:grade"})
    folder = reported(run.play(lambda at: failed if at < 9 else {"body": '{"answer": "Amina"}'}))
    assert [file.name for file in folder.glob("*.*") if "Amina" in file.read_text()] == ["report.html"]


@needs_browser
def test_on_a_phone_the_page_fits_and_no_column_is_squeezed(tmp_path):
    page = (reported(clinic(tmp_path, "timeout", expect=["latency_p95 <= 1s"])) / "report.html").read_text()
    script = """page => [page.documentElement.scrollWidth,
        Math.max(...[...page.querySelectorAll('tr')].map(row => row.offsetHeight))]"""
    [(width, tallest_row)] = in_browser(tmp_path, [page], script, width=375)
    assert width <= 375 and tallest_row < 150
