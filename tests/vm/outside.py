"""The VM as an engine elsewhere, as a board would be: `DOCKER_HOST=ssh://tester@testbed-vm`.

It reaches no registry and no package index, so the rig's image is built from stand-ins for both.
"""

import compileall
import os
import py_compile
import shlex
import shutil
import socket
import subprocess
import tempfile
import time
import zipfile
from contextlib import contextmanager
from importlib.metadata import distributions
from pathlib import Path

from testbed.extras import OF_DRIVERS
from tests.vm import disks
from tests.vm.machine import booted

HOST = "testbed-vm"
PYTHON_IMAGE = """
FROM testbed-base
COPY pip /usr/local/lib/python3.11/dist-packages/
RUN test -e /sbin/mkfs.ext4 || { mkdir -p /usr/local/bin && cd /usr/local/bin && ln -s /bin/busybox chroot \\
 && printf '#!/bin/sh\\nexec chroot /proc/1/root mkfs.ext4 "$@"\\n' > mkfs.ext4 && chmod +x mkfs.ext4; }
ENV PIP_NO_INDEX=1 PIP_FIND_LINKS=http://10.0.2.15/ PIP_TRUSTED_HOST=10.0.2.15 PIP_COMPILE=0
"""
SERVE = """
set -e
ip address add 10.0.2.15/24 dev eth0
ip link set eth0 up
python3 -m http.server 80 --directory /work/wheels 2> /dev/null > /dev/null &
docker build --quiet --tag python:3.11-slim-bookworm /work/python-image > /dev/null
install -D /work/login/key.pub /root/.ssh/authorized_keys
install -D /work/login/key.pub /home/tester/.ssh/authorized_keys
systemctl start ssh
sleep infinity
"""


def _stand_ins():
    """Folders for the guest, with nothing to inflate or compile, at which an emulated processor is slow."""
    wanted = disks.PROJECT["dependencies"] + [
        name for extra in OF_DRIVERS for name in disks.PROJECT["optional-dependencies"][extra]
    ]

    def build(made, tree):
        image = made / "python-image"
        for folder, names in ((tree, wanted), (image / "pip", ["pip"])):
            disks.install(folder, "3.11", names)
            unchecked = py_compile.PycInvalidationMode.UNCHECKED_HASH
            compileall.compile_dir(folder, quiet=2, rx=disks.TESTS, invalidation_mode=unchecked)
        (image / "Dockerfile").write_text(PYTHON_IMAGE)
        (made / "wheels").mkdir()
        for package in distributions(path=[str(tree)]):
            _write_wheel(package, made / "wheels")

    made = disks.cached("stand-ins", (wanted, disks.PINS.read_text(), PYTHON_IMAGE), build)
    return [made / "wheels", made / "python-image"]


def _write_wheel(package, folder):
    root = Path(package.locate_file(""))
    files = [root / file for file in package.files if not disks.TESTS.search(f"/{file}")]
    files += [compiled for file in files if file.suffix == ".py" for compiled in _compiled(file)]
    tags = [line[5:] for line in package.read_text("WHEEL").splitlines() if line.startswith("Tag: ")]
    name = f"{package.name.replace('-', '_')}-{package.version}-{tags[-1]}.whl"
    with zipfile.ZipFile(folder / name, "w", strict_timestamps=False) as wheel:
        for file in dict.fromkeys(files):
            if file.is_file() and file.relative_to(root).parts[0] not in ("..", "bin"):
                wheel.write(file, file.relative_to(root))


def _compiled(source):
    return (source.parent / "__pycache__").glob(f"{source.stem}.*.pyc")


def _write_script(path, *words):
    path.parent.mkdir(parents=True)
    path.write_text(f'#!/bin/sh\nexec {shlex.join(map(str, words))} "$@"\n')
    path.chmod(0o755)


def _client(folder, port):
    """The variables of a user who can log in and has buildx. Your own settings are not touched."""
    (folder / "login").mkdir()
    disks.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / "key")
    shutil.move(folder / "key.pub", folder / "login")
    known = (disks.system() / "tree/etc/ssh/ssh_host_ed25519_key.pub").read_text()
    (folder / "known_hosts").write_text(f"[127.0.0.1]:{port} {known}")
    (folder / "config").write_text(
        f"Host {HOST}\nHostName 127.0.0.1\nPort {port}\nIdentityFile {folder}/key\nIdentitiesOnly yes\n"
        f"UserKnownHostsFile {folder}/known_hosts\nBatchMode yes\nKexAlgorithms curve25519-sha256\n"
    )
    _write_script(folder / "bin/ssh", shutil.which("ssh"), "-F", folder / "config")
    buildx = disks.guests_program("usr/libexec/docker/cli-plugins/docker-buildx")
    _write_script(folder / "docker/cli-plugins/docker-buildx", *buildx)
    own = {name: value for name, value in os.environ.items() if not name.startswith("DOCKER_")}
    return own | {
        "PATH": f"{folder / 'bin'}:{own['PATH']}",
        "DOCKER_CONFIG": str(folder / "docker"),
        "DOCKER_HOST": f"ssh://tester@{HOST}",
    }


@contextmanager
def reached_over_ssh(images, clock, seconds):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with tempfile.TemporaryDirectory(prefix="testbed-vm-ssh-") as name:
        variables, folders = _client(Path(name), port), [*_stand_ins(), Path(name, "login")]
        with booted(SERVE, images, clock, folders=folders, ssh_port=port) as guest:
            deadline = time.monotonic() + seconds
            log_in = ["ssh", "-o", "ConnectTimeout=30", f"tester@{HOST}", "true"]
            while subprocess.run(log_in, env=variables, capture_output=True, timeout=seconds).returncode:
                if guest.qemu.poll() is not None or time.monotonic() > deadline:
                    raise disks.VmError(f"the VM gave {guest.wait(0)} before it could be logged in to")
                time.sleep(2)
            yield variables
