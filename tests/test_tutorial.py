"""Follows the README, the tutorial and the recipes as a reader would."""

import re
import shlex
import shutil
import subprocess
import sys

import pytest

from testbed.errors import ExitCode
from tests.support.runs import BASE_IMAGE, REPOSITORY, called, command, needs_docker, needs_root

_BLOCK = re.compile(r"(?:`([\w.]+)`:\n\n)?```(\w+)\n(.*?)```", re.DOTALL)


STACK = f"""
services:
  api:
    image: {BASE_IMAGE}
    command: python3 -m http.server 8000
    ports: ["8080:8000"]
"""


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


def readmes(language):
    """All but the first screen's `make`, which the test of the demo has, and its part of the tutorial."""
    shown = [text for _, kind, text in blocks("../README.md") if kind == language]
    followed = "".join(text for _, kind, text in blocks("tutorial.md") if kind == language).splitlines()
    return [line for text in shown for line in text.splitlines() if line not in followed]


def test_the_readme_shows_only_output_that_the_tutorial_gives():
    assert readmes("text") == []


@needs_docker
def test_the_readmes_commands_take_a_stack_to_a_card(tmp_path, monkeypatch):
    demo, tests, install, *commands = readmes("sh")
    assert [shlex.split(line, comments=True) for line in (demo, tests, install)] == [
        ["make", "demo"],
        ["make", "test"],
        ["pip", "install", "."],
    ]
    shutil.copytree(REPOSITORY / "testbed", tmp_path / "clone/testbed")
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(REPOSITORY / name, tmp_path / "clone")
    # The libraries are those already here, but the package is only what a wheel holds of it.
    uv = [sys.executable, "-m", "uv", "pip", "install", "--python", sys.executable, "--no-deps"]
    subprocess.run([*uv, "--target", tmp_path / "site", "."], cwd=tmp_path / "clone", check=True, timeout=120)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))

    (tmp_path / "docker-compose.yml").write_text(STACK)
    for line in commands:
        done = command(*shlex.split(line, comments=True)[1:], cwd=tmp_path)
        assert done.returncode in (ExitCode.PASS, ExitCode.INCONCLUSIVE), done.stdout  # Beside other rigs.
        scenario = tmp_path / "scenario.yaml"
        shorter = re.sub(r"\b(duration|at|for): (\d+)s", r"\1: \g<2>00ms", scenario.read_text())
        scenario.write_text(shorter.replace("rate: 2/s", "rate: 10/s"))
    assert len(list(tmp_path.glob("runs/*/card.html"))) == 1


@needs_docker
@pytest.mark.alone
def test_the_demo_passes_the_resilient_service_and_fails_the_naive_one(request):
    if "demo" not in request.config.option.keyword:
        pytest.skip('it fetches models and takes five minutes: make test ARGS="-k demo"')
    done = subprocess.run(["make", "demo"], cwd=REPOSITORY, capture_output=True, text=True, timeout=1200)
    assert done.returncode == 0 and "PASS" in done.stdout and "FAIL" in done.stdout, done.stdout


@pytest.mark.parametrize("recipe", [text for _, _, text in blocks("recipes.md")], ids=range(3))
def test_each_recipe_is_a_scenario_beside_the_example(tmp_path, recipe):
    assert called("init", cwd=tmp_path).returncode == 0
    (tmp_path / "recipe.yaml").write_text(recipe)
    done = called("check", "recipe.yaml", cwd=tmp_path)
    assert done.returncode == 0, done.stdout
