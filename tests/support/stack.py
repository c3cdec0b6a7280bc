"""A small real stack, nginx, a Python app and Redis, with images made from Debian's packages."""

import hashlib
import io
import shutil
import subprocess
import tarfile
import tempfile
from functools import cache
from pathlib import Path

import pytest

FILES = Path(__file__).parent / "stack_files"
_PACKAGES = "nginx,redis-server,busybox,base-files"
_IMAGES = {
    "nginx": ['CMD ["nginx", "-g", "daemon off;"]', "EXPOSE 80"],
    "redis": [
        'CMD ["redis-server", "--protected-mode", "no"]',
        "EXPOSE 6379",
        "VOLUME /data",
        "WORKDIR /data",
    ],
}
_PATH = "ENV PATH=/usr/sbin:/usr/bin:/sbin:/bin"
# Nothing is run inside the tree, so what the packages' install scripts would write is added.
_ADDED = {
    "etc/passwd": "root:x:0:0::/root:/bin/sh\nwww-data:x:33:33::/var/www:/bin/false\n",
    "etc/group": "root:x:0:\nwww-data:x:33:\n",
    "etc/nsswitch.conf": "passwd: files\ngroup: files\nhosts: files dns\n",
}
_LINKS = {f"bin/{applet}": "/bin/busybox" for applet in ("sh", "cat", "sleep", "wget")}


def _run(*command):
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    return done.stdout


@cache
def _tags():
    """They follow the recipe, so a host builds them once. One layer serves both, which halves the wait."""
    recipe = hashlib.sha256(repr((_PACKAGES, _IMAGES, _PATH, _ADDED, _LINKS)).encode()).hexdigest()
    tags = {name: f"testbed-{name}:{recipe[:12]}" for name in _IMAGES}
    if all(_run("docker", "image", "ls", "--quiet", tag) for tag in tags.values()):
        return tags
    if not shutil.which("mmdebstrap"):
        pytest.skip("making the images of nginx and Redis needs mmdebstrap")
    with tempfile.TemporaryDirectory() as folder:
        layer = f"{folder}/layer.tar"
        _run("mmdebstrap", "--variant=extract", f"--include={_PACKAGES}", "bookworm", layer)
        with tarfile.open(layer, "a") as tar:
            for path, text in _ADDED.items():
                entry = tarfile.TarInfo(f"./{path}")
                entry.size = len(text)
                tar.addfile(entry, io.BytesIO(text.encode()))
            for path, target in _LINKS.items():
                link = tarfile.TarInfo(f"./{path}")
                link.type, link.linkname = tarfile.SYMTYPE, target
                tar.addfile(link)
        for name, settings in _IMAGES.items():
            _run("docker", "import", *(f"--change={line}" for line in [_PATH, *settings]), layer, tags[name])
    return tags


def nginx_image():
    """Debian's nginx, unmodified. Mount a server's settings at /etc/nginx/conf.d/default.conf."""
    return _tags()["nginx"]


def redis_image():
    return _tags()["redis"]


def write_stack(folder):
    """Copies the stack to `folder`, with a .env that names its images, and returns its Compose file."""
    shutil.copytree(FILES, folder, dirs_exist_ok=True)
    (folder / ".env").write_text(f"NGINX_IMAGE={nginx_image()}\nREDIS_IMAGE={redis_image()}\n")
    return folder / "docker-compose.yml"
