"""What a scenario file's reader says to mistakes, and to input past its limits."""

import json

import jsonschema
import pytest

from testbed.errors import InputError
from testbed.scenario.resolve import load_plan
from testbed.scenario.schema import json_schema
from testbed.scenario.variables import Variables, read_env_file
from testbed.spec.document import read_document
from tests.support.runs import REPOSITORY, called

GOOD = """\
profile: 3G intermittent, 2 GB ARM
services:
  app:
    image: app
    environment: {GREETING: "नमस्ते", DEBUG: off, AT: 10:30, VERSION: 1.10}
links:
  uplink: {up: 768kbit}
load:
  url: http://app:8000/ask
  rate: 2/s
  deadline: 5s
duration: 60s
timeline:
  - {name: blackout, at: 20s, for: 15s, fault: outage, link: uplink}
expect:
  - success_rate >= 80% during blackout
"""


def read(folder, content):
    path = folder / "s.yaml"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_plan(path)


def complaint(folder, content):
    with pytest.raises(InputError) as caught:
        read(folder, content)
    return str(caught.value)


@pytest.mark.parametrize(
    ("right", "wrong", "line", "nearest"),
    [
        ("duration", "duraton", 12, "duration"),
        ("duration", "Duration", 12, "duration"),
        ("profile", "composee", 1, "compose"),
        ("image", "imgae", 4, "image"),
        ("deadline", "dedline", 11, "deadline"),
        ("fault:", "falt:", 14, "fault"),
        ("outage", "outtage", 14, "outage"),
        ("link: uplink", "link: uplnk", 14, "uplink"),
        ("60s", "60 secnds", 12, "seconds"),
        ("768kbit", "768kbti", 7, "kbit"),
        ("2/s", "2/mni", 10, "/min"),
        ("intermittent", "intermitent", 1, "intermittent"),
        ("//app", "//ap", 9, "app"),
        ("success_rate", "sucess_rate", 16, "success_rate"),
        ("during blackout", "during blackot", 16, "blackout"),
    ],
)
def test_a_mistyped_word_gives_the_file_the_line_and_the_nearest(tmp_path, right, wrong, line, nearest):
    message = complaint(tmp_path, GOOD.replace(right, wrong))
    assert message.startswith(f"{tmp_path}/s.yaml:{line}: ")
    assert f"did you mean '{nearest}'?" in message


@pytest.mark.parametrize(("verb", "right", "wrong"), [("check", "rate:", "raet:"), ("run", "ARM", "AMR")])
def test_the_commands_exit_with_2(tmp_path, verb, right, wrong):
    (tmp_path / "s.yaml").write_text(GOOD.replace(right, wrong))
    done = called(verb, "s.yaml", cwd=tmp_path)
    assert done.returncode == 2
    assert done.stdout.startswith("error: s.yaml:") and "did you mean" in done.stdout
    assert [path.name for path in tmp_path.iterdir()] == ["s.yaml"]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("", "a scenario is keys and values"),
        (GOOD + "duration: 5s\n", ":17: the key 'duration' is given twice"),
        (GOOD.replace("    image", "\timage"), ":4: not valid YAML"),
        (GOOD.replace("profile: ", "profile:\u00a0"), "no-break space"),
        (f"```yaml\n{GOOD}```", "take out the lines of backticks"),
        (GOOD.replace("fault: outage, ", ""), ":14: timeline.0: the key 'fault' is missing"),
        (GOOD.replace("60s", "60"), "needs a unit"),
        (GOOD.replace("60s", "1,5s"), "write decimals with a point"),
        (GOOD.replace("768kbit", "96kB/s"), "reads as bytes a second"),
        (GOOD.replace("image: app", "image: {{ input }}"), "put quotes around"),
        (GOOD.replace("image: app", "image: ${NEVER_SET}"), ":4: services.app.image: the variable NEVER_SET"),
        (GOOD.encode("utf-16"), "save it as UTF-8"),
    ],
    ids=lambda value: value if len(value) < 60 else "",
)
def test_a_slip_is_named(tmp_path, content, expected):
    assert expected in complaint(tmp_path, content)


def test_words_stay_as_they_were_typed_however_the_file_was_saved(tmp_path):
    clean = read(tmp_path, GOOD)
    environment = clean.conditions["stressed"].services["app"].environment
    assert environment == {"GREETING": "नमस्ते", "DEBUG": "off", "AT": "10:30", "VERSION": "1.10"}
    assert read(tmp_path, "\ufeff---\n" + GOOD.replace("\n", "  \r\n\r\n")) == clean


def multiplying(first, entry):
    return f"x-0: &a0 {first}\n" + "".join(f"x-{n + 1}: &a{n + 1} {entry(f'*a{n}')}\n" for n in range(12))


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("#" * 2**20 + "\n", "larger than the limit of 1 MB"),
        ("x-a: " + "[" * 50 + "]" * 50, "nested deeper than 40"),
        ("x-a: " + "[" * 600 + "]" * 600, "nested deeper than 40"),
        ("x-a: &a [*a]", "nested deeper than 40"),
        ("x-a: &a {<<: *a}", "nested deeper than 40"),
        (multiplying("a", lambda a: f"[{', '.join([a] * 9)}]"), "more than 100000 values"),
        (multiplying("{}", lambda a: f"{{<<: [{', '.join([a] * 9)}]}}"), "more than 100000 values"),
        (multiplying("a" * 50_000, lambda a: f"[{a}, {a}]"), "more than 16 MB of text"),
        ("x-a: " + "${A:-" * 50 + "}" * 50, "variables are nested deeper than 40"),
    ],
    ids=["size", "depth", "stack", "cycle", "merge cycle", "aliases", "merges", "text", "variables"],
)
def test_input_past_a_limit_is_refused(tmp_path, content, expected):
    assert expected in complaint(tmp_path, GOOD + content)


def test_variables_that_double_are_refused(tmp_path):
    (tmp_path / ".env").write_text("GROWS=aa\n" + "GROWS=${GROWS}${GROWS}\n" * 24)  # 32 MB at worst.
    with pytest.raises(InputError, match="variables expand to more than 16 MB"):
        read_env_file(tmp_path / ".env", Variables({}))


def test_a_file_of_variables_is_read_by_composes_rules(tmp_path):
    lines = ["A = a b  # note", "export B='${A}'", r'C="$A\$A\n"', "D=a#b", "E", "F", 'G="1', '2"', "H=$E"]
    (tmp_path / ".env").write_text("\r\n".join(lines))
    expected = {"A": "a b", "B": "${A}", "C": "a b$A\n", "D": "a#b", "E": "e", "G": "1\n2", "H": "e"}
    assert read_env_file(tmp_path / ".env", Variables({"E": "e"})) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("${SET} ${EMPTY:-a} ${EMPTY-a} ${NONE-a}", "x a  a"),
        ("${SET:+a} ${EMPTY:+a} ${EMPTY+a} ${NONE+a}", "a  a "),
        ('${NONE:-{"a": {"b": "${SET}"}}}', '{"a": {"b": "x"}}'),
        ("$.answer $SET $$ $${SET} ^a$", "$.answer $SET $ ${SET} ^a$"),
    ],
)
def test_variables_in_a_scenario(text, expected):
    assert Variables({"SET": "x", "EMPTY": ""}).substitute(text) == expected


def schema_errors(data):
    return [error.message for error in jsonschema.Draft202012Validator(json_schema()).iter_errors(data)]


@pytest.mark.parametrize(
    "path",
    [*sorted(REPOSITORY.glob("scenarios/*.yaml")), REPOSITORY / "testbed/starter/example/scenario.yaml"],
    ids=lambda path: path.name,
)
def test_the_json_schema_accepts_every_shipped_scenario(path):
    assert schema_errors(json.loads(json.dumps(read_document(path).data))) == []


def test_the_json_schema_takes_composes_keys_and_no_mistyped_one():
    jsonschema.Draft202012Validator.check_schema(json_schema())
    scenario = {"compose": "compose.yaml", "load": {"url": "http://app/", "rate": "1/s"}, "duration": "5s"}
    services = {"app": {"ports": ["80:80"], "privileged": None, "healthcheck": None}, "db": None}
    assert schema_errors(scenario) == schema_errors(scenario | {"services": services}) == []
    assert schema_errors(scenario | {"services": {"app": {"prots": []}}}) != []
