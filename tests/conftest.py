"""Sorts the tests into two tiers: those that need a rig, and the rest. Holds what both share."""

import os
import tempfile
from pathlib import Path

import pytest

from tests.support.runs import why_no_docker


@pytest.hookimpl(tryfirst=True)  # Before `-m` selects.
def pytest_collection_modifyitems(items):
    for item in items:
        if item.get_closest_marker("needs_root") or item.get_closest_marker("needs_docker"):
            item.add_marker(pytest.mark.rig)


@pytest.hookimpl(tryfirst=True)  # Before any fixture.
def pytest_runtest_setup(item):
    if item.get_closest_marker("needs_root") and os.geteuid() != 0:
        pytest.skip("local processes need root, for their namespaces")
    if item.get_closest_marker("needs_docker") and (reason := why_no_docker()):
        pytest.skip(reason)


@pytest.fixture
def open_folder():
    """Like `tmp_path`, but a user who is not root can reach it."""
    with tempfile.TemporaryDirectory() as name:
        yield Path(name)
