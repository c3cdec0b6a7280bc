"""Follows the tutorial and the recipes as a reader would."""

import re
import shlex

import pytest

from testbed.errors import ExitCode
from tests.support.runs import REPOSITORY, called, command, needs_root

_BLOCK = re.compile(r"(?:`([\w.]+)`:\n\n)?```(\w+)\n(.*?)```", re.DOTALL)


def blocks(page):
    """Each with the file that the sentence before it names."""
    return _BLOCK.findall((REPOSITORY / "docs" / page).read_text())


def gist(text):
    """Without what differs from run to run: numbers, line breaks, and the marks on a timeline."""
    return " ".join(re.sub(r"\|.*\||\d[\d.]*( m?s\b)?", "", text).split())


def typed(line, folder):
    program, *arguments = shlex.split(line, comments=True)
    assert program == "testbed"
    done = command(*arguments, cwd=folder)
    if arguments[0] == "explore" and done.returncode == ExitCode.INCONCLUSIVE:  # As the page says.
        done = command(*arguments, cwd=folder)
    assert done.returncode == int(line.partition("# exit code")[2] or 0), done.stdout
    return done.stdout


@needs_root
@pytest.mark.alone
def test_the_tutorial_does_what_it_says(tmp_path):
    output = ""
    for name, language, text in blocks("tutorial.md"):
        match language:
            case "sh":
                output = typed(text, tmp_path)
            case "text":
                assert [line for line in text.splitlines() if gist(line) not in gist(output)] == [], output
            case "yaml":
                (tmp_path / name).write_text(text)
            case "diff":
                old, new = (line[1:] for line in text.splitlines())
                (tmp_path / name).write_text((tmp_path / name).read_text().replace(old, new))
    assert "JSONDecodeError" in (tmp_path / "third/stressed/logs/app.log").read_text()
    assert all((tmp_path / "first" / name).exists() for name in ("card.html", "report.html", "junit.xml"))


@pytest.mark.parametrize("recipe", [text for _, _, text in blocks("recipes.md")], ids=range(3))
def test_each_recipe_is_a_scenario_beside_the_example(tmp_path, recipe):
    assert called("init", cwd=tmp_path).returncode == 0
    (tmp_path / "recipe.yaml").write_text(recipe)
    done = called("check", "recipe.yaml", cwd=tmp_path)
    assert done.returncode == 0, done.stdout
