"""The manual's links, and what it takes from the code."""

import re

import pytest

from testbed.scenario.schema import Scenario
from tests.support.runs import REPOSITORY
from tools import reference

AS_IN_COMPOSE_OR_ONE_VALUE = ("Build", "Volume", "Dependency", "Healthcheck", "Ulimit", "Queue")
PAGES = [
    REPOSITORY / "README.md",
    REPOSITORY / "CONTRIBUTING.md",
    *sorted((REPOSITORY / "docs").glob("*.md")),
]


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_tables_of_keys_faults_and_metrics_are_the_codes():
    stale = [page.name for page, text in reference.rewritten().items() if text != page.read_text()]
    assert not stale, "run `python tools/reference.py`"


def test_every_key_of_the_schema_is_listed():
    schema = Scenario.model_json_schema()
    listed = set(re.findall(r"[`.](\w+)(?=`)", reference.tables()["keys.md"]))
    parts = {name: part for name, part in schema["$defs"].items() if name not in AS_IN_COMPOSE_OR_ONE_VALUE}
    keys = {key for part in (schema, *parts.values()) for key in part.get("properties", ())}
    assert keys - listed - {"fault", "kind"} == set()


def test_every_listed_key_says_what_it_means():
    assert re.findall(r"\| (`[\w.]+`) \|  \|", reference.tables()["keys.md"]) == [], "give it a `description`"
