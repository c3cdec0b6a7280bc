"""Which processes are model servers, and where they will listen."""

import pytest

from testbed.rig.language.discovery import server_of


@pytest.mark.parametrize(
    ("command", "environment", "facts"),
    [
        ("/bin/ollama serve", {}, {"port": 11434, "slots": 1}),
        ("ollama serve", {"OLLAMA_HOST": "0.0.0.0", "OLLAMA_NUM_PARALLEL": "4"}, {"port": 11434, "slots": 4}),
        ("ollama start", {"OLLAMA_HOST": "[::]:9000"}, {"port": 9000}),
        ("ollama serve", {"OLLAMA_HOST": ":9000"}, {"port": 9000}),
        ("ollama serve", {"OLLAMA_HOST": "http://0.0.0.0"}, {"port": 80}),
        ("ollama serve", {"OLLAMA_HOST": "0.0.0.0:none"}, {"port": 11434}),
        ("/app/llama-server -m a.gguf", {}, {"port": 8080, "threads": None}),
        ("llama-server -t -1", {"LLAMA_ARG_PORT": "81"}, {"port": 81, "threads": None}),
        ("llama-server --port 82 -t 2", {"LLAMA_ARG_PORT": "81"}, {"port": 82, "threads": 2}),
    ],
)
def test_a_server_is_known_by_its_command(command, environment, facts):
    found = server_of(1, command.split(), environment)
    assert facts.items() <= found.facts.items()
    assert found.why_untimed is None


@pytest.mark.parametrize("command", ["", "ollama pull x", "ollama runner --model x", "sh -c ollama serve"])
def test_other_commands_are_no_server(command):
    assert server_of(1, command.split(), {}) is None


def test_a_server_that_drafts_is_not_timed():
    assert server_of(1, ["llama-server", "-md", "small.gguf"], {}).why_untimed
