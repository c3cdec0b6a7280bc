import hashlib
import json
import tarfile
from pathlib import Path

import pytest
from builder.bootstrap import write_archive
from builder.commands import BuildError, run
from builder.engine import hash_inputs


def test_a_failed_command_gives_one_line() -> None:
    with pytest.raises(BuildError, match=r"^`sh -c` exited with 3: first \| second$"):
        run("sh", "-c", "echo first >&2; echo second >&2; exit 3", timeout=10)


def test_a_hung_command_is_stopped_at_its_deadline() -> None:
    with pytest.raises(BuildError, match=r"did not finish within 0\.1 s"):
        run("sleep", "60", timeout=0.1)


def test_the_hash_follows_content_and_parent_but_not_the_checkout(tmp_path: Path) -> None:
    def digest(checkout: str, content: str, parent: str) -> str:
        file = tmp_path / checkout / "app.py"
        file.parent.mkdir()
        file.write_text(content)
        return hash_inputs(file.parent, [file], parent)

    original = digest("a", "x = 1", "base-1")
    assert digest("b", "x = 1", "base-1") == original
    assert original not in (digest("c", "x = 2", "base-1"), digest("d", "x = 1", "base-2"))


def test_the_archive_states_its_architecture_and_layer(tmp_path: Path) -> None:
    (tmp_path / "layer").write_bytes(b"layer")
    write_archive(tmp_path / "image.tar", tmp_path / "layer", "example:arm64", "arm64", "hash")
    with tarfile.open(tmp_path / "image.tar") as tar:
        tar.extractall(tmp_path, filter="data")
    (manifest,) = json.loads((tmp_path / "manifest.json").read_text())
    config = json.loads((tmp_path / manifest["Config"]).read_text())
    assert config["architecture"] == "arm64"
    assert config["rootfs"]["diff_ids"] == [f"sha256:{hashlib.sha256(b'layer').hexdigest()}"]
