import ast
from pathlib import Path

import pytest
import yaml

import testbed
from testbed.faults.base import Surroundings
from testbed.faults.kinds import KINDS

SOURCE = Path(testbed.__file__).parent
# Each of these offers the user a short way to ask for an outage.
MAY_NAME = {
    "cli/fault_prompt.py": {"outage"},
    "controller/system.py": {"outage"},
}


def kinds_named(tree):
    """By importing a kind's file, by holding `fault` against a word, or by probing a spec for its keys."""
    modules = {f"testbed.faults.{word}" for word in (*KINDS, "proxied")}
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom):
            yield from (a.name for a in node.names if {node.module, f"{node.module}.{a.name}"} & modules)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names if alias.name in modules)
        elif isinstance(node, ast.Call) and ast.unparse(node.func) in ("getattr", "hasattr"):
            if ast.unparse(node.args[0]).endswith("fault.spec"):
                yield ast.unparse(node)
        elif isinstance(node, ast.Compare | ast.Call | ast.Dict | ast.Match):
            parts = [part for child in ast.iter_child_nodes(node) for part in literals_and_keys(child)]
            if "fault" in parts or "fault" in literals_and_keys(getattr(node, "func", None)):
                yield from (part for part in parts if part in KINDS and part != "link")
            if isinstance(node, ast.Compare) and "fault" in parts and "link" in parts:
                yield "link"  # Elsewhere it is also a key.


def literals_and_keys(node):
    if isinstance(node, ast.Constant):
        return [node.value]
    if isinstance(node, ast.Attribute):
        return [node.attr] if node.attr == "fault" else []
    if isinstance(node, ast.keyword):
        return [node.arg, *literals_and_keys(node.value)]
    if isinstance(node, ast.Tuple | ast.List | ast.Set | ast.match_case | ast.MatchValue | ast.MatchOr):
        return [part for child in ast.iter_child_nodes(node) for part in literals_and_keys(child)]
    return []


def test_only_a_kinds_own_two_files_name_it():
    found = {}
    for path in SOURCE.rglob("*.py"):
        name = path.relative_to(SOURCE).as_posix()
        if name.startswith(("faults/", "rig/faults/")) or "fault" not in (code := path.read_text()).replace(
            "default", ""
        ):
            continue
        if named := set(kinds_named(ast.parse(code))) - MAY_NAME.get(name, set()):
            found[name] = named
    assert found == {}


def test_each_way_of_naming_a_kind_is_noticed():
    code = """
from testbed.faults.dns import Dns
from testbed.faults import toxic
a = spec.fault == "link" or spec.fault in ("kill", "exec")
b = {"fault": "pause"}, system.fault("http"), Spec(fault="outage"), getattr(fault.spec, "site", None)
c = url.scheme == "http"
"""
    assert sorted(kinds_named(ast.parse(code))) == sorted(
        [
            "Dns",
            "toxic",
            "link",
            "kill",
            "exec",
            "pause",
            "http",
            "outage",
            "getattr(fault.spec, 'site', None)",
        ]
    )


def test_the_kinds_are_found_in_their_files():
    assert list(KINDS)[:10] == [
        "outage",
        "link",
        "dns",
        "http",
        "toxic",
        "kill",
        "pause",
        "power_cut",
        "pressure",
        "exec",
    ]
    for word, kind in KINDS.items():
        assert kind.__module__ == f"testbed.faults.{word}"
        assert kind.target_kind in kind.model_fields


@pytest.mark.parametrize(
    ("entry", "noun", "details"),
    [
        ("outage, mode: hold, direction: up", "outage", "packets held, up only"),
        ("link, down: 64kbit, loss: 0", "link change", "rate down 64 kbit/s, loss 0%"),
        (
            "link, profile: 3G",
            "link change",
            "3G, rate down 1.6 Mbit/s, rate up 768 kbit/s, round trip 300 ms",
        ),
        ("dns, mode: nxdomain", "DNS failure", "lookups get NXDOMAIN"),
        ("http, service: a, status: 429, retry_after: 2s", "HTTP fault", "status 429, retry after 2 s"),
        ("http, service: a, body: hunter2, share: 5%", "HTTP fault", "body replaced, 5% of calls"),
        ("http, service: a, cut_after: 0", "HTTP fault", "cut after 0 B"),
        ("toxic, service: a, type: reset_peer", "reset peer toxic", "reset_peer, downstream"),
        ("pressure, cpu: 80%, disk: 99%", "CPU and disk pressure", "80% of each core, disk 99% full"),
        ("power_cut", "power cut", ""),
        ("exec, service: a, command: login hunter2", "command", ""),
    ],
)
def test_a_kind_has_its_own_words(entry, noun, details):
    keys = yaml.safe_load(f"{{at: 0, fault: {entry}}}")
    spec = KINDS[keys["fault"]].from_typed(keys, Path())
    spec = spec.resolved(Surroundings({}, [], {}, {})) if spec.shape else spec
    assert (spec.noun, ", ".join(spec.details)) == (noun, details)
