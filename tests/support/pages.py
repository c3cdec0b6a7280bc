"""Made-up runs whose reports are awkward to lay out, and a browser to lay them out in."""

import html
import json
import re
import shutil
import subprocess

import pytest

from testbed.report.files import write_reports
from testbed.spec.context import STATED_TAGS
from tests.support.histories import BLACKOUT, REPLIES, Run, between, limits, service, traffic, usage

BROWSER = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
needs_browser = pytest.mark.skipif(BROWSER is None, reason="Chromium is not installed")
PROSE = "Nurses in district clinics ask about the dosing of common medicines, and never about diagnosis. "
GATES = ["success_rate >= 80% during blackout", "recovery_time <= 10s"]


def clinic(path, kind="fallback", extra=(), **keys):
    """Three conditions' worth of a RAG system whose requests meet `kind` during a blackout."""
    scenario = {"profile": "3G, 2 GB ARM", "application": "chat", "timeline": [BLACKOUT], "expect": GATES}
    run = Run(path, **scenario | {"reference": True} | keys)
    gauges = [event for t in range(62) for event in (usage(t), traffic(t, size=2000 * t, packets=9 * t))]
    for name in run.plan.conditions:
        behave = between(20, 34, "ok" if name == "reference" else kind)
        run.play(behave, [*gauges, *extra], condition=name)
    return run


def reported(run, status="complete"):
    """The run's folder, with all its reports written."""
    write_reports(run.scored(status))
    return run.folder.path


def wordy(path, letters, words=PROSE):
    """A run in which every text that the card shows is `letters` long, and every list is as long to match."""
    text, many = (words * letters)[:letters].strip(), 1 + letters // 40
    faults = [
        BLACKOUT | {"name": f"{i}{text[:50]}".strip(), "at": f"{5 + 7 * i}s", "for": "3s"} for i in range(7)
    ]
    duties = dict.fromkeys(("description", "review", "escalation", "monitoring"), text)
    context = dict.fromkeys(("description", "region", "users"), text) | {"tags": list(STATED_TAGS)[:many]}
    card = dict.fromkeys(("system", "version", "intended_use", "failure_handling"), text)
    run = Run(
        path,
        {"group_by": "topic"},
        name=text[:200],
        profile="2G rural intermittent, raspberry pi zero 2",
        services={
            f"{name}{'x' * min(letters // 8, 50)}" if name != "app" else name: {"image": "app"}
            for name in ("app", "a", "b")
        },
        card=card | {"context": context, "oversight": duties},
        timeline=faults[:many],
        expect=[f"success_rate >= 90% during {fault['name']}" for fault in faults[:many]]
        + ["timeout_rate <= 2%"],
        reference=True,
        severe={"profile": "satellite intermittent, 512 MB ARM"},
    )
    kinds = list(REPLIES)

    def behave(at):
        fields = {"input": "?", "expected": "Paris", "topic": f"{at % 2}{text}"}
        stream = {"ttft": 0.123, "tokens": 9, "streamed_for": 0.05}
        return REPLIES[kinds[int(at * 2) % len(kinds)]] | stream | {"fields": fields}

    notes = [{"type": "note", "t": 1, "kind": "odd", "detail": f"{i} {text}"} for i in range(many)]
    extra = [*notes, usage(1), usage(59), traffic(1), traffic(59, 10**6, 900), service("oom_killed", 9)]
    for name, condition in run.plan.conditions.items():
        hardware = condition.sites["device"].hardware
        how = {"methods": dict.fromkeys(("size", "speed", "instruction_set"), text)}
        run.play(behave, extra + ([limits(hardware.memory) | how] if hardware else []), condition=name)
    return run.play_arm_check()


def in_browser(folder, pages, script, width=800):
    """What `script`, a function of a document, returns for each page, laid out so wide: A4 by default."""
    # The pages forbid scripts, so the measuring is done from a page that frames them.
    frames = "".join(
        f'<iframe width={width} height=1130 srcdoc="{html.escape(page)}"></iframe>' for page in pages
    )
    measure = f"[...document.querySelectorAll('iframe')].map(frame => ({script})(frame.contentDocument))"
    finish = f"onload = () => document.body.textContent = JSON.stringify({measure})"
    (folder / "frames.html").write_text(f"<meta charset=utf-8><body>{frames}<script>{finish}</script>")
    output = browse(folder, "--dump-dom", folder / "frames.html")
    return json.loads(html.unescape(re.search("<body>(.*)</body>", output, re.DOTALL)[1]))


def browse(folder, action, page):
    flags = ["--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking"]
    flags += ["--host-resolver-rules=MAP * ~NOTFOUND", f"--user-data-dir={folder / 'browser'}"]
    command = [BROWSER, *flags, action, page.as_uri()]
    return subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout
