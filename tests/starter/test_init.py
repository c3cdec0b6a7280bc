"""`testbed init`: what it guesses, and that what it writes is accepted and runs."""

import json
import os

import pytest

from testbed.errors import InputError
from testbed.starter.drafts import draft_for
from testbed.starter.files import drafted, write_checked
from tests.support.runs import REPOSITORY, called, needs_root, play

CHAT = """
services:
  admin: {image: adminer, ports: ["8081:8080"], depends_on: [db]}
  db: {image: "pgvector/pgvector:pg16", ports: ["5432:5432"]}
  brain:
    image: ollama/ollama
    ports: ["11434:11434"]
    volumes: [models:/root/.ollama]
    deploy: {resources: {reservations: {devices: [{driver: nvidia}]}}}
  fetch: {image: curl, volumes: [models:/models]}
  site:
    image: site
    ports: ["9229:9229", "3000:3000"]
    environment: {MODEL_URL: "http://brain:11434"}
    depends_on: [db, updater]
  updater: {image: watchtower, volumes: ["/var/run/docker.sock:/var/run/docker.sock"]}
  eval: {image: eval, profiles: [ci]}
"""


def started(folder, source, ports=()):
    out = folder / "scenario.yaml"
    return write_checked(drafted(draft_for(str(source), folder, lambda _: list(ports)), out), out).conditions[
        "stressed"
    ]


def sites(condition):
    return {name: service.site for name, service in condition.services.items()}


def test_a_model_server_goes_to_the_cloud_and_what_cannot_run_is_dropped_with_its_reason(tmp_path):
    project = tmp_path / 'my "app": ${x} #1'
    project.mkdir()
    (project / "compose.yaml").write_text(CHAT)
    condition = started(tmp_path, project)
    assert sites(condition) == {
        "admin": "device",
        "db": "device",
        "brain": "cloud",
        "fetch": "cloud",
        "site": "device",
    }
    assert (condition.loads[0].url, condition.loads[0].site) == ("http://site:3000/", "device")
    text = (tmp_path / "scenario.yaml").read_text()
    assert "no GPU" in text and "engine's socket" in text and ": eval" in text


def test_the_sample_systems_reader_is_taken_for_its_cloud(tmp_path):
    condition = started(tmp_path, REPOSITORY / "docker-compose.yml")
    assert sites(condition) == {"app": "device", "reader": "cloud"}
    assert condition.loads[0].url == "http://app:8000/health"


@pytest.mark.parametrize(
    ("image", "ports", "port"),
    [
        ("registry.example:5000/team/app:1.0", [443, 9000], 9000),
        ("ollama/ollama", [], 11434),
        ("null", [], 8000),
    ],
)
def test_an_image_is_on_the_device_with_its_users_across_the_link(tmp_path, image, ports, port):
    condition = started(tmp_path, image, ports)
    assert (condition.services["app"].image, condition.services["app"].site) == (image, "device")
    assert (condition.loads[0].url, condition.loads[0].site) == (f"http://app:{port}/", "cloud")


def from_compose(folder, services, **files):
    for name, text in {"compose.yaml": json.dumps({"services": services}), **files}.items():
        (folder / name).write_text(text)
    return started(folder, folder)


def stand_ins(condition):
    return {name: service.aliases for name, service in condition.services.items() if service.builtin}


OPENAI, ANTHROPIC = {"openai": ["api.openai.com"]}, {"anthropic": ["api.anthropic.com"]}


@pytest.mark.parametrize(
    ("environment", "expected"),
    [
        ({"OPENAI_API_KEY": "k", "ANTHROPIC_API_KEY": "k"}, OPENAI | ANTHROPIC),
        ({"OPENAI_API_KEY": "", "ANTHROPIC_API_KEY": "k"}, ANTHROPIC),
        ({"GROQ_API_KEY": "", "OPENAI_API_KEY": "", "OPENAI_BASE_URL": ""}, OPENAI),
        ({"OPENAI_API_KEY": "k", "OPENAI_BASE_URL": "https://api.groq.com/v1"}, {"groq": ["api.groq.com"]}),
        ({"AZURE_OPENAI_ENDPOINT": "https://clinic.example/"}, {"azure": ["clinic.example"]}),
        ({"OLLAMA_HOST": "ollama:11434"}, {"ollama": []}),
        ({"OPENAI_API_KEY": "k", "OPENAI_API_BASE": "http://app:8000/v1"}, {}),
        ({"OPENAI_API_KEY": "k", "OPENAI_API_BASE": "http://localhost:11434/v1"}, {}),
        ({"STRIPE_API_KEY": "k", "DOCS_URL": "https://docs.example"}, {}),
    ],
)
def test_each_provider_that_is_called_gets_a_stand_in(tmp_path, environment, expected):
    condition = from_compose(tmp_path, {"app": {"image": "app", "environment": environment}})
    assert stand_ins(condition) == expected
    assert condition.loads[0].site == ("device" if expected else "cloud")


def test_only_a_missing_key_is_made_up_and_none_is_copied(tmp_path):
    services = {
        "app": {"image": "app", "environment": {"OPENAI_API_KEY": "sk-the-real-one"}},
        "openai": {"image": "worker", "environment": {"OPENAI_API_KEY": ""}},
    }
    condition = from_compose(tmp_path, services)
    keys = [condition.services[name].environment["OPENAI_API_KEY"] for name in services]
    assert (keys, list(stand_ins(condition))) == (["sk-the-real-one", "sk-stand-in"], ["openai-api"])
    assert "real-one" not in (tmp_path / "scenario.yaml").read_text()


def test_an_empty_key_beside_a_model_server_is_an_option_that_was_not_taken(tmp_path):
    app = {"image": "app", "ports": [80], "environment": {"OPENAI_API_KEY": ""}}
    condition = from_compose(tmp_path, {"app": app, "ollama": {"image": "ollama/ollama"}})
    assert sites(condition) == {"app": "device", "ollama": "cloud"}


@pytest.mark.parametrize(
    "calls",
    [{"SSRF_PROXY_URL": "http://a:3128"}, {"CODE": "http://sandbox"}, {"A": "http://a", "B": "http://b"}],
)
def test_a_local_helper_stays_on_the_device_and_each_place_has_its_reason(tmp_path, calls):
    helpers = {name: {"image": "one"} for name in ("a", "b", "sandbox")}
    condition = from_compose(
        tmp_path, {"app": {"image": "app", "ports": [80], "environment": calls}} | helpers
    )
    assert set(sites(condition).values()) == {"device"}
    assert (tmp_path / "scenario.yaml").read_text().count("# On the device: ") == 4


GATEWAY = """
model_list:
  - {model_name: spare, litellm_params: {model: gemini/flash}}
  - {model_name: main, litellm_params: {model: anthropic/haiku, api_key: os.environ/ANTHROPIC_API_KEY}}
  # - {model_name: old, litellm_params: {model: openai/gpt}}
router_settings: {fallbacks: [{main: [spare]}]}
general_settings: {master_key: os.environ/GATE_KEY}
"""


@pytest.mark.parametrize("is_a_command", [False, True])
def test_a_gateway_is_asked_for_the_model_whose_provider_then_fails(tmp_path, monkeypatch, is_a_command):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "models.yaml").write_text(GATEWAY)
    (folder := tmp_path / "tests").mkdir()
    if is_a_command:
        condition = started(folder, "true --config models.yaml --port 4000")
        assert condition.services["app"].command[2] == "./../models.yaml"
    else:
        condition = from_compose(folder, {"app": {"image": "litellm", "volumes": ["../models.yaml:/c.yaml"]}})
    (load,), variables = condition.loads, condition.services["app"].environment
    assert list(stand_ins(condition)) == ["anthropic", "gemini"]
    assert (load.url, load.protocol, load.model) == ("http://app:4000", "openai-chat", "main")
    assert load.headers == {"Authorization": f"Bearer {variables['GATE_KEY']}"}
    assert load.fallback and [fault.spec.target for fault in condition.faults] == ["uplink", "anthropic"]


def test_a_dockerfile_is_built(tmp_path):
    (tmp_path / "Dockerfile").write_text("FROM scratch\nEXPOSE 7000/tcp\n")
    condition = started(tmp_path, tmp_path)
    assert (condition.services["app"].build.context, condition.loads[0].url) == (
        str(tmp_path),
        "http://app:7000/",
    )


def test_a_url_becomes_an_external_service(tmp_path):
    condition = started(tmp_path, "https://127.0.0.1:8443/v1/ask?q=a b&r=${X}#top")
    assert (condition.services["api"].external, sites(condition)) == (
        "https://127.0.0.1:8443",
        {"api": "cloud"},
    )
    assert condition.loads[0].url == "http://api/v1/ask?q=a%20b&r=$%7BX%7D"


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("docker-compse.yml", "there is no Compose file"),
        ("localhost:8000", "give its URL"),
        ("My App", "is not a Compose file, an image's name or a URL"),
        ("ftp://127.0.0.1", "not an http or https URL"),
        ("http://me:pw@127.0.0.1", "leave the user name and password out"),
        ("broken.yaml", "broken.yaml:1: services.a.restart"),
    ],
)
def test_a_bad_source_is_explained_and_leaves_no_file(tmp_path, monkeypatch, source, expected):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "broken.yaml").write_text("services: {a: {image: a, restart: often}}")
    with pytest.raises(InputError, match=expected):
        started(tmp_path, source)
    assert os.listdir(tmp_path) == ["broken.yaml"]


def test_nothing_is_overwritten(tmp_path):
    (tmp_path / "scenario.yaml").write_text("mine")
    done = called("init", cwd=tmp_path)
    assert done.returncode == 2 and "scenario.yaml is already there" in done.stdout
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"scenario.yaml": "mine"}


@needs_root
def test_the_example_falls_back_through_its_blackout(tmp_path):
    assert called("init", cwd=tmp_path).returncode == 0
    shorter = ["duration=9s", "timeline.blackout.at=2s", "timeline.blackout.for=5s", "reference=false"]
    run = play(tmp_path, tmp_path / "scenario.yaml", *(f"--set={setting}" for setting in shorter))
    outcomes = run.stressed["outcomes"]
    assert outcomes["ok"] > 0 and outcomes["fallback"] > 0 and outcomes["wrong"] == outcomes["error"] == 0
