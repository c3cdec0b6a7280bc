"""The VM's engine from outside, as a board's is used."""

import os

import pytest

from testbed.rig.engine import connect
from tests.vm.outside import HOST
from tests.vm.stack import play_the_stack

pytestmark = pytest.mark.skipif(
    not os.environ.get("DOCKER_HOST", "").endswith(f"@{HOST}"), reason="`make test-vm` runs it"
)


def test_the_stack_with_a_rig_whose_image_is_built_there(tmp_path):
    run = play_the_stack(tmp_path)
    assert f"on {HOST}, once for this version" in run.output
    assert connect().containers(all=True) == []
