"""One trial's view of a folder: by an overlay, by a copy, or shared and doubted."""

import socket
from pathlib import Path
from types import SimpleNamespace

import pytest

from testbed.rig.files import isolation
from testbed.rig.files.areas import Areas
from testbed.rig.files.isolation import Files
from testbed.rig.files.mount_table import mount_table
from testbed.syscalls import unmount
from tests.support.runs import needs_root

pytestmark = needs_root


@pytest.fixture
def bench(tmp_path):
    """A user's folder, somewhere for layers, and what the rig was told to say."""
    mine, scratch, said = tmp_path / "mine", tmp_path / "scratch", {}
    for folder in (mine, scratch):
        folder.mkdir()
    (mine / "old").write_text("old")

    def begin(*, overlays=True, writes_through=False):
        files = Files(scratch, Areas(declared=[mine]), engine_sees=lambda view: overlays)
        files.begin(writes_through=writes_through)
        return files, Path(files.mounts(str(mine), "/app")["/app"])

    control = SimpleNamespace(note=said.__setitem__, doubt=said.__setitem__)
    yield SimpleNamespace(mine=mine, begin=begin, control=control, said=said)
    for point in mount_table():
        if scratch in point.parents:
            unmount(str(point))


@pytest.mark.parametrize("overlays", [True, False])
def test_writes_are_kept_apart_from_the_users_files(bench, overlays):
    (bench.mine / "folder").mkdir()
    (bench.mine / "unchanged").write_text("same")
    files, view = bench.begin(overlays=overlays)
    (view / "old").unlink()
    (view / "folder").rename(view / "renamed")
    (view / "new").write_text("new")
    (view / "link").symlink_to(bench.mine / "unchanged")
    (view / "unchanged").open("a").close()
    written = files.written(bench.control, 100)
    assert [(file.path, file.content) for file in written.kept] == [(str(bench.mine / "new"), b"new")]
    assert {path.name for path in bench.mine.iterdir()} == {"old", "folder", "unchanged"}
    assert (written.left, bench.said) == ([], {})


def test_past_the_limit_the_smallest_are_kept_and_the_rest_named(bench):
    files, view = bench.begin()
    for name, size in (("large", 90), ("small", 10), ("middling", 50)):
        (view / name).write_bytes(bytes(size))
    assert [Path(file.path).name for file in files.written(bench.control, 100).kept] == ["small", "middling"]
    assert str(bench.mine / "large") in bench.said["files_not_saved"]


def test_a_folder_that_cannot_be_kept_apart_casts_a_doubt_once_it_is_written(bench, monkeypatch):
    monkeypatch.setattr(isolation, "LARGEST_COPY", 1)
    files, view = bench.begin(overlays=False)
    files.doubt_if_changed(bench.control, files.written(bench.control, 100).left)
    assert (view, bench.said) == (bench.mine, {})
    (view / "cache").write_text("warm")
    files.doubt_if_changed(bench.control, files.written(bench.control, 100).left)
    assert str(bench.mine / "cache") in bench.said["files_not_isolated"]


@pytest.mark.parametrize("overlays", [True, False])
def test_a_socket_in_the_folder_still_reaches_its_listener(bench, overlays):
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(bench.mine / "s"))
        listener.listen()
        files, _ = bench.begin(overlays=overlays)
    assert files.mounts(str(bench.mine), "/app")["/app/s"] == str(bench.mine / "s")
