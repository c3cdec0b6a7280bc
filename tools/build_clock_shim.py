"""Compiles testbed/rig/clocks/shim.c. The results are committed, so that no user needs a compiler.

On Debian it needs `gcc-x86-64-linux-gnu` and `gcc-aarch64-linux-gnu`, or `gcc` for the host's own.
"""

import hashlib
import subprocess
import tempfile
from pathlib import Path

SOURCE = Path(__file__).parents[1] / "testbed/rig/clocks/shim.c"
COMPILERS = {"amd64": "x86_64-linux-gnu-gcc", "arm64": "aarch64-linux-gnu-gcc"}
_BARE = ["-shared", "-fPIC", "-nostdlib", "-ffreestanding", "-fno-stack-protector"]
_SMALL = ["-O2", "-s", "-Wl,--build-id=none,--hash-style=both,-z,noseparate-code,-z,norelro,-z,noexecstack"]


def digest() -> str:
    """It is compiled in, so that a test can tell a stale build."""
    return hashlib.sha256(SOURCE.read_bytes()).hexdigest()


def build(arch: str, compiler: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        # Before glibc 2.34, `dlsym` is in libdl. An empty one has that named, with no symbol's version.
        libdl, built = f"{folder}/libdl.so", SOURCE.with_name(f"shim_{arch}.so")
        subprocess.run(
            [compiler, *_BARE, "-Wl,-soname,libdl.so.2", "-xc", "/dev/null", "-o", libdl], check=True
        )
        own = ["-Wall", "-Wextra", "-Werror", f'-DSOURCE_DIGEST="{digest()}"', "-Wl,--no-as-needed"]
        subprocess.run([compiler, *_BARE, *_SMALL, *own, SOURCE, libdl, "-o", built], check=True)
    built.chmod(0o644)


if __name__ == "__main__":
    for pair in COMPILERS.items():
        build(*pair)
