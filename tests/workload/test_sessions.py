"""Cookies, redirects, links, pauses and turns, through the real worker and on to the result."""

import io
import json
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qsl, urlsplit

import pytest

from testbed.errors import InputError
from testbed.report.run_page.page import report_html
from testbed.report.saved_run import SavedRun
from testbed.rig.control import Control
from testbed.spec.requests import SetupStep
from testbed.wire.load import Role
from tests.support.histories import Run, kinds
from tests.support.workers import end, play, tell

CAPITALS = {"France": "Paris", "Peru": "Lima", "Kenya": "Mombasa"}
COOKIES = [
    "theme=dark; Expires=Wed, 01 Jan 2098 00:00:00 GMT; Path=/",
    "sid=a-private-session; Domain=app; Path=/; HttpOnly",
    "admin=1; Path=/admin",
    "tls=1; Path=/; Secure",
]


class Site(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        self.server.seen.append((self.command, self.path, self.headers, body))
        url = urlsplit(self.path)
        query = dict(parse_qsl(url.query))
        if url.path == "/chat":
            asked = json.loads(body)
            country = asked["messages"][-1]["content"] if "messages" in asked else asked["q"]
            answer = {"answer": CAPITALS.get(country, "Noted"), "degraded": country == "Peru", "chat": "c7"}
            self.reply(429 if country == "Busy" else 200, answer)
            return
        cookies = {"/login": COOKIES, "/logout": ["sid=; Max-Age=0; Path=/"]}.get(url.path, [])
        headers = [("Set-Cookie", cookie) for cookie in cookies]
        headers += [("Location", query["to"] or self.path)] if "to" in query else []
        headers += [("Location", self.path)] if url.path == "/loop" else []
        self.reply(int(query.get("status", 200)), {"at": url.path, "degraded": "degraded" in query}, headers)

    do_GET = do_PUT = do_POST

    def reply(self, status, document, headers=()):
        self.send_response(status)
        for header in headers:
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(json.dumps(document).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def site(serve):
    return serve(Site)


@pytest.fixture
def visit(site, start):
    """Plays one user's steps, whose URLs are paths."""

    def visit(*steps, **keys):
        steps = [{"url": step} if isinstance(step, str) else step for step in steps]
        visit.load = {"url": None, "steps": [step | {"url": site.url + step["url"]} for step in steps]} | keys
        *_, event = play(start(**visit.load))
        return event

    return visit


@pytest.fixture
def scored(visit, tmp_path):
    def scored(event, **keys):
        run = Run(tmp_path, {"answer": None, "fallback": None, "dataset": None} | visit.load, **keys)
        return run.save([e for e in run.history() if e["type"] != "request"] + [event]).score()

    return scored


def outcomes(result):
    """The request's, and each step's by name."""
    condition = result.conditions["stressed"]
    parts = {"all": condition} | {step.name: step for step in condition.loads["load"].steps}
    return {name: max(part.outcomes, key=part.outcomes.get) for name, part in parts.items()}


def sent(site, header):
    return [headers[header] for _, _, headers, _ in site.seen]


def rows(tmp_path, *rows):
    (tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return {"dataset": "rows.jsonl"}


def test_a_login_redirects_and_its_cookies_are_kept_but_not_recorded(site, visit):
    event = visit({"url": "/login?status=302&to=home%3Ftoken=t", "form": {"u": "a"}}, "/logout", "/admin/x")
    assert [(method, path, body) for method, path, _, body in site.seen[1:2]] == [
        ("GET", "/home?token=t", "")
    ]
    both = "theme=dark; sid=a-private-session"
    assert sent(site, "Cookie") == [None, both, both, "admin=1; theme=dark"]
    assert event["redirects"] == [{"status": 302, "to": "home"}]
    assert "private" not in json.dumps(event)


def test_cookies_go_to_a_websockets_handshake(site, start):
    steps = [{"url": site.url + "/login"}, {"url": site.url.replace("http", "ws") + "/live", "body": "hi"}]
    play(start(url=None, steps=steps))
    assert sent(site, "Cookie")[-1] == "theme=dark; sid=a-private-session"


def test_the_steps_of_setup_share_cookies(site, workers, stack, tmp_path):
    worker = workers.fork(Control(io.BytesIO()), Role.SETUP)
    stack.callback(end, worker)
    place = {"namespace": None, "hosts": {"app": "127.0.0.1"}, "resolver": None, "authority": None}
    for keys in ({"url": site.url + "/login?status=302&to=/home", "redirects": False}, {"url": site.url}):
        step = SetupStep.from_typed(keys, tmp_path).model_dump_json()
        tell(worker, {"step": step, "saved": {}, "title": "step", "id": "s", "site": place})
        assert [json.loads(worker.stdout.readline())["type"] for _ in range(2)] == ["row_sent", "step_sent"]
    assert sent(site, "Cookie") == [None, "theme=dark; sid=a-private-session"]


def test_users_share_no_cookies(site, visit):
    visit("/home", "/login", rate="2/s")
    assert sent(site, "Cookie") == [None] * 4


@pytest.mark.parametrize(("cookies", "more"), [(True, "; sid=a-private-session"), (False, "")])
def test_a_cookie_that_is_sent_by_hand_is_sent_once(site, visit, cookies, more):
    login = {"url": "/login?status=303&to=/home", "save": {"c": {"header": "Set-Cookie"}}}
    visit(login, {"url": "/home", "headers": {"cookie": "{{ c }}"}}, cookies=cookies)
    assert sent(site, "Cookie")[-1] == "theme=dark" + more


@pytest.mark.parametrize(
    ("method", "status", "then"),
    [("POST", 307, ("POST", "hi")), ("PUT", 301, ("PUT", "hi")), ("PUT", 303, ("GET", ""))],
)
def test_a_redirect_keeps_the_body_as_browsers_do(site, visit, method, status, then):
    visit({"url": f"/a?status={status}&to=/b", "method": method, "body": "hi"})
    assert site.seen[1][::3] == then


def test_credentials_stay_with_their_server(site, serve, visit):
    other = serve(Site)
    visit(f"/a?status=302&to={other.url}/b", headers={"Authorization": "key", "X-Trace": "1"})
    assert (sent(other, "Authorization"), sent(other, "X-Trace")) == ([None], ["1"])


def test_a_redirect_to_the_host_header_stays_on_the_server(site, visit):
    visit("/login?status=302&to=http://clinic.example/home", headers={"Host": "clinic.example"})
    assert (site.seen[1][1], sent(site, "Cookie")[1]) == ("/home", "theme=dark")


@pytest.mark.parametrize(
    ("path", "error"),
    [
        ("/loop?status=302", "too many redirects"),
        ("/a?status=302&to=mailto:me", "redirected to what is not an http or https URL"),
        ("/a?status=302&to=http://app:99999/", "redirected to what is not an http or https URL"),
        ("/a?status=302&to=http://undeclared/", "name not found, after a redirect"),
    ],
)
def test_a_redirect_that_leads_nowhere(visit, path, error):
    assert visit(path)["error"] == error


def test_a_redirect_that_the_scenario_handles_is_not_followed(site, visit):
    url = "/a?status=302&to=/b"
    assert visit({"url": url, "redirects": False})["status"] == 302
    assert visit(url, "/c", declined={"status": 302})["step"] == "1"
    assert "poll.fail" in visit({"url": url, "poll": {"until": "$.x", "fail": {"status": 302}}})["error"]
    assert [path for _, path, _, _ in site.seen] == [url] * 3


def test_a_poll_may_end_by_a_redirect(visit):
    event = visit({"url": "/job?status=303&to=/result", "poll": {"until": {"status": 303}}})
    assert json.loads(event["body"])["at"] == "/result"


@pytest.mark.parametrize(
    ("status", "location", "template", "asked"),
    [
        (202, "/jobs/7", "/{{ at }}", "/jobs/7"),
        (302, "jobs/7?k=1", "/{{ at }}?full=1", "/v1/jobs/7?k=1&full=1"),
        (201, "https://public.example/jobs/7", "/{{ at }}/result", "/jobs/7/result"),
        (202, "7", "/jobs/{{ at }}", "/jobs/7"),
    ],
)
def test_a_saved_location_is_resolved(site, visit, status, location, template, asked):
    visit({"url": f"/v1/new?status={status}&to={location}", "save": {"at": {"header": "Location"}}}, template)
    assert [path for _, path, _, _ in site.seen[1:]] == [asked]


SENT_AWAY = "/ask?status=302&to=/login"


@pytest.mark.parametrize(
    ("steps", "is_noted"), [([SENT_AWAY], True), (["/a", SENT_AWAY], True), ([SENT_AWAY, "/a"], False)]
)
def test_a_last_redirect_is_noted_where_nothing_checks_the_page(visit, scored, steps, is_noted):
    assert ("redirected" in kinds(scored(visit(*steps)).notes)) == is_noted


def test_a_portal_that_a_fault_redirects_to_is_no_success(visit, scored):
    portal = {"at": 0, "fault": "http", "service": "app", "status": 302, "headers": {"Location": "/in?a=1"}}
    assert outcomes(scored(visit("/ask?status=302&to=/in?a=1"), timeline=[portal])) == {"all": "wrong"}


ASK = {"url": "/chat", "json": {"q": "{{ input }}"}}
AGAIN = {"url": "/chat", "json": {"q": "France"}}
RULES = {"answer": "$.answer", "fallback": {"json": "$.degraded"}}


@pytest.mark.parametrize(
    ("said", "first", "outcome"),
    [
        ("Kenya", ASK, "wrong"),
        ("Peru", ASK, "wrong"),
        ("Peru", ASK | {"expected": "Lima"}, "fallback"),
        ("Kenya", ASK | {"expected": False}, "ok"),
        ("Kenya", ASK | {"save": {"draft": "$.answer"}}, "ok"),
        ("I live in Paris", ASK, "ok"),
        ("Kenya", ASK | {"url": "/documents"}, "ok"),
        ("Kenya", ASK | {"url": "/search?degraded=1"}, "fallback"),
    ],
)
def test_a_right_second_step_hides_nothing_of_the_first(visit, scored, tmp_path, said, first, outcome):
    event = visit(first, AGAIN, **RULES, **rows(tmp_path, {"input": said, "expected": "Paris"}))
    assert outcomes(scored(event)) == {"all": outcome, "1": outcome, "2": "ok"}


def test_a_chat_carries_its_earlier_turns(site, visit, scored):
    system = {"role": "system", "content": "Be brief"}
    messages = [system, {"role": "user", "content": "{{ input }}"}]
    chat = {"url": "/chat", "protocol": "openai-chat", "json": {"messages": messages, "stream": False}}
    turns = [{"input": "Kenya", "expected": "Nairobi"}, "Thanks", {"input": "France", "expected": "Paris"}]
    result = scored(visit("/login", chat, turns=turns, answer="$.answer"))
    said = [message["content"] for message in json.loads(site.seen[-1][3])["messages"]]
    assert said == ["Be brief", "Kenya", "Mombasa", "Thanks", "Noted", "France"]
    assert outcomes(result) == {"all": "wrong", "1": "ok", "turn 1": "wrong", "turn 2": "ok", "turn 3": "ok"}
    assert result.conditions["stressed"].metrics["quality"] == 0.5


def test_turns_from_a_dataset_carry_what_each_saved_and_stop_at_a_refusal(site, visit, scored, tmp_path):
    talk = [{"from": "human", "value": "France"}, {"from": "gpt", "value": "Paris"}, "Busy", "Peru"]
    step = {"url": "/chat", "json": {"q": "{{ input }}", "in": "{{ chat }}", "before": "{{ history }}"}}
    event = visit(
        step | {"save": {"chat": "$.chat"}}, turns="{{ talk }}", **RULES, **rows(tmp_path, {"talk": talk})
    )
    asked = [json.loads(body) for *_, body in site.seen]
    assert [(one["in"], len(one["before"])) for one in asked] == [("", 0), ("c7", 2)]
    assert event["step"] == "turn 2"
    assert outcomes(scored(event)) == {"all": "declined", "turn 1": "ok", "turn 2": "declined"}


def test_the_runs_page_shows_the_turn_that_was_wrong(visit, tmp_path):
    event = visit(ASK, turns=[{"input": "Kenya", "expected": "Nairobi"}, "France"], **RULES)
    run = Run(tmp_path, {"dataset": None} | visit.load)
    run.save([e for e in run.history() if e["type"] != "request"] + [event])
    page = report_html(SavedRun.of(run.scored()))
    assert all(text in page for text in ("Steps of load", "turn 2", "Expected: Nairobi", "Mombasa"))


def test_a_pause_is_not_the_systems_time(visit, scored):
    event = visit("/a", {"url": "/b", "pause": "200ms"})
    first, second = event["steps"]
    assert second["at"] - first["at"] - first["latency"] >= 0.199
    waited = scored(event).conditions["stressed"].metrics["latency_max"]
    assert waited == pytest.approx(event["latency"] - 0.2)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"pause": "1s"}, "between `turns`"),
        ({"turns": ["a"], "json": {"q": "fixed"}}, "where each one goes"),
        ({"turns": "hello"}, "give a list"),
        ({"turns": []}, "1 to 100 turns"),
        ({"turns": [{"inptu": "a"}]}, "input"),
        ({"turns": [7]}, "each turn is a text"),
        ({"turns": "{{ talk }}"}, "cannot fill"),
        ({"turns": ["a", "b", "c"], "pause": "20s"}, "its pauses take 40"),
        ({"url": None, "json": None, "steps": [{"url": "http://app/", "expected": "a"}]}, "the last step"),
    ],
)
def test_mistakes_show_before_the_run(workload, keys, message):
    with pytest.raises((InputError, ValueError), match=message):
        workload(**{"json": {"q": "{{ input }}"}} | keys)
