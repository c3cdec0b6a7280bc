"""The VM's disks. The system, the libraries and the images are cached; the checkout is made for each boot."""

import fcntl
import hashlib
import os
import re
import shutil
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

HERE = Path(__file__).parent
REPOSITORY = HERE.parents[1]
PINS = REPOSITORY / "constraints.txt"
PROJECT = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]
TESTS = re.compile("/tests/")  # Packages' own, which are much of their size.
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "testbed-vm"
PYTHON = "3.13"
PACKAGES = (
    "linux-image-cloud-amd64,systemd-sysv,udev,dbus,kmod,apparmor,iproute2,e2fsprogs,procps,openssh-server,"
    "docker.io,docker-cli,docker-buildx,podman,crun,catatonit,nftables,uidmap,"
    "python3,libstdc++6,netbase,ca-certificates"
)
# Run on the host, with the new system's folder as $1.
FINISH = """
chroot "$1" useradd --create-home --groups docker tester
chroot "$1" systemctl enable job.service podman.socket
chroot "$1" systemctl disable ssh.service
chroot "$1" systemctl mask serial-getty@ttyS0.service getty@tty1.service apt-daily.timer
mkdir -p "$1/etc/docker"
echo '{"features": {"containerd-snapshotter": true}}' > "$1/etc/docker/daemon.json"
echo testbed-vm > "$1/etc/hostname"
echo '127.0.0.1 localhost testbed-vm' > "$1/etc/hosts"
: > "$1/etc/resolv.conf"
mkdir -p "$1/opt/testbed" "$1/work"
"""


class VmError(Exception):
    pass


def run(*command, seconds=3600):
    try:
        done = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=seconds)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise VmError(str(error)) from error
    if done.returncode:
        raise VmError(f"{command[0]} failed:\n{done.stderr[-3000:]}")
    return done.stdout


def cached(kind, inputs, build):
    """A folder that `build` fills once for these inputs, however many boots ask at a time."""
    folder = CACHE / f"{kind}-{hashlib.sha256(repr(inputs).encode()).hexdigest()[:12]}"
    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / f"{kind}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            print(f"building {folder}", file=sys.stderr, flush=True)
            with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
                made, tree = Path(scratch, "made"), Path(scratch, "tree")
                made.mkdir()
                build(made, tree)
                made.rename(folder)
    return folder


def make_disk(tree, disk):
    run("mke2fs", "-q", "-t", "ext4", "-E", "lazy_itable_init=0", "-d", tree, disk, "8G")
    return disk


def system():
    """A folder with `disk`, `vmlinuz`, `initrd.img`, and the disk's files as `tree`."""
    unit = HERE / "job.service"

    def build(made, tree):
        if os.geteuid() != 0:
            raise VmError("building the VM's system needs root")
        hooks = (f"--customize-hook=copy-in {unit} /etc/systemd/system", f"--customize-hook=set -e{FINISH}")
        run("mmdebstrap", "--variant=apt", f"--include={PACKAGES}", *hooks, "trixie", tree)
        for name in ("vmlinuz", "initrd.img"):
            shutil.copy(tree / name, made / name)
        make_disk(tree, made / "disk")
        tree.rename(made / "tree")

    return cached("system", (PACKAGES, FINISH, unit.read_text()), build)


def guests_program(path):
    """The words that run it on this host."""
    tree = system() / "tree"
    libraries = tree / "usr/lib/x86_64-linux-gnu"
    return [str(libraries / "ld-linux-x86-64.so.2"), "--library-path", str(libraries), str(tree / path)]


def compile_for_guest(folder):
    """An emulated processor is slow to compile, so the guest's own Python does it here."""
    python = ("env", f"PYTHONHOME={system() / 'tree/usr'}", *guests_program(f"usr/bin/python{PYTHON}"))
    # Some packages ship files that do not compile, which fails the command but not the function.
    script = f"import compileall, re, sys; compileall.compile_dir(sys.argv[1], quiet=2, rx={TESTS!r})"
    run(*python, "-S", "-c", script, folder)


def install(packages, python, wanted):
    guest = (f"--python-version={python}", "--python-platform=x86_64-manylinux_2_36", "--link-mode=copy")
    uv = (sys.executable, "-m", "uv", "pip", "install", "--python", sys.executable)
    run(*uv, *guest, "--constraint", PINS, "--target", packages, *wanted)


def libraries():
    """A virtual environment for the guest's Python, with the project's dependencies and its test tools."""
    wanted = PROJECT["dependencies"] + PROJECT["optional-dependencies"]["dev"]
    left_out = (PROJECT["name"], "mypy", "ruff", "types-", "import-linter")
    wanted = [name for name in wanted if not name.startswith(left_out)]

    def build(made, tree):
        packages = tree / f"lib/python{PYTHON}/site-packages"
        install(packages, PYTHON, wanted)
        compile_for_guest(packages)
        (packages / "checkout.pth").write_text("/work/main\n")
        (tree / "pyvenv.cfg").write_text("home = /usr/bin\n")
        (tree / "bin").mkdir()
        for name in ("python", "python3"):
            (tree / "bin" / name).symlink_to("/usr/bin/python3")
        for name in ("testbed", "pytest"):
            (tree / "bin" / name).write_text(f'#!/bin/sh\nexec /opt/testbed/bin/python -m {name} "$@"\n')
            (tree / "bin" / name).chmod(0o755)
        # The checkout is on the path and not installed, but it asks for its own version.
        installed = packages / f"lowres_testbed-{PROJECT['version']}.dist-info"
        installed.mkdir()
        (installed / "METADATA").write_text(
            f"Metadata-Version: 2.1\nName: {PROJECT['name']}\nVersion: {PROJECT['version']}\n"
        )
        make_disk(tree, made / "disk")

    return cached("libraries", (PYTHON, wanted, PINS.read_text(), PROJECT["version"]), build) / "disk"


def images(names):
    """What `docker save` writes, which the guest reads as a raw disk."""
    identities = run("docker", "image", "inspect", "--format={{.Id}}", *names)

    def build(made, _):
        run("docker", "save", "--output", made / "disk", *names)

    return cached("images", (names, identities), build) / "disk"


def checkout(scratch, command, folders):
    """The working tree as it stands, uncommitted files included, and the command to run in it."""
    tree = scratch / "work"
    listed = run("git", "-C", REPOSITORY, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
    for name in listed.split("\0"):
        if (REPOSITORY / name).is_file():
            (tree / "main" / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(REPOSITORY / name, tree / "main" / name)
    compile_for_guest(tree / "main/testbed")
    for folder in folders:
        shutil.copytree(folder, tree / folder.name)
    (tree / "command").write_text(command)
    return make_disk(tree, scratch / "checkout")
