"""Makes a Debian image with Python from packages alone, for hosts that reach no container registry."""

import hashlib
import io
import json
import os
import shutil
import tarfile
from datetime import UTC, datetime
from pathlib import Path

from builder.bytecode import precompile
from builder.commands import BuildError, run
from builder.engine import HASH_LABEL

PACKAGES = "python3,busybox,base-files,libstdc++6,netbase"
KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")
STDLIB = "usr/lib/python3.11"
APPLETS = (
    "awk basename cat chmod chown cp cut date dd df dirname du echo env false find grep head hostname id "
    "kill ln ls mkdir mktemp mv printf pwd rm rmdir sed seq sh sleep sort stat sync tail tee test "
    "timeout touch tr true uname wc which xargs"
)
# Nothing is run inside the tree, so what the packages' install scripts would write is added here.
FILES = {
    "etc/passwd": "root:x:0:0:root:/root:/bin/sh\nnobody:x:65534:65534:nobody:/nonexistent:/bin/false\n",
    "etc/group": "root:x:0:\nnogroup:x:65534:\n",
    "etc/nsswitch.conf": "passwd: files\ngroup: files\nhosts: files dns\n",
}
LINKS = {f"bin/{applet}": "/bin/busybox" for applet in APPLETS.split()} | {"usr/bin/python": "python3"}


def bootstrap(name: str, architecture: str, content_hash: str, scratch: Path) -> None:
    _install_tools()
    layer = scratch / "layer.tar"
    run(
        *("mmdebstrap", "--variant=extract", "--skip=check/qemu", f"--architectures={architecture}"),
        *(f"--include={PACKAGES}", "bookworm", layer),
        timeout=600,
    )
    _complete(layer, scratch)
    archive = scratch / "image.tar"
    write_archive(archive, layer, name, architecture, content_hash)
    run("docker", "load", "--input", archive, timeout=300)


def write_archive(archive: Path, layer: Path, name: str, architecture: str, content_hash: str) -> None:
    """Write what `docker load` reads. `docker import` on 20.10 records amd64 for every platform."""
    with layer.open("rb") as stream:
        digest = hashlib.file_digest(stream, "sha256").hexdigest()
    created = datetime.now(UTC).isoformat()
    config = {
        "architecture": architecture,
        "os": "linux",
        "created": created,
        "config": {
            "Env": ["PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", "LANG=C.UTF-8"],
            "Cmd": ["python3"],
            "Labels": {HASH_LABEL: content_hash},
        },
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{digest}"]},
        "history": [{"created": created, "created_by": f"mmdebstrap --include={PACKAGES} bookworm"}],
    }
    manifest = [{"Config": "config.json", "RepoTags": [name], "Layers": ["layer.tar"]}]
    with tarfile.open(archive, "w") as tar:
        tar.add(layer, "layer.tar")
        _add_file(tar, "config.json", json.dumps(config).encode())
        _add_file(tar, "manifest.json", json.dumps(manifest).encode())


def _install_tools() -> None:
    if shutil.which("mmdebstrap") and KEYRING.exists():
        return
    install = ["apt-get", "install", "-y", "mmdebstrap", "debian-archive-keyring"]
    if os.geteuid() != 0 or not shutil.which("apt-get"):
        raise BuildError(f"with no registry, the base image needs mmdebstrap: sudo {' '.join(install)}")
    print("installing mmdebstrap", flush=True)
    run("apt-get", "update", timeout=300)
    run("env", "DEBIAN_FRONTEND=noninteractive", *install, "-o", "DPkg::Lock::Timeout=120", timeout=600)


def _complete(layer: Path, scratch: Path) -> None:
    tree = scratch / "tree"
    with tarfile.open(layer) as tar:
        sources = [each for each in tar if each.isfile() and each.name.startswith(f"./{STDLIB}/")]
        tar.extraction_filter = lambda member, _: member  # Our own archive. Python 3.11.2 has no `filter`.
        tar.extractall(tree, sources)
    precompile(tree / STDLIB, f"/{STDLIB}")
    with tarfile.open(layer, "a") as tar:
        for compiled in sorted(tree.rglob("*.pyc")):
            _add_file(tar, f"./{compiled.relative_to(tree)}", compiled.read_bytes())
        for path, text in FILES.items():
            _add_file(tar, f"./{path}", text.encode())
        for path, target in LINKS.items():
            link = tarfile.TarInfo(f"./{path}")
            link.type, link.linkname = tarfile.SYMTYPE, target
            tar.addfile(link)


def _add_file(tar: tarfile.TarFile, path: str, content: bytes) -> None:
    entry = tarfile.TarInfo(path)
    entry.size = len(content)
    tar.addfile(entry, io.BytesIO(content))
