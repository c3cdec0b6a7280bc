"""The base image: Python 3.11 on Debian 12, from a registry if one answers."""

import tempfile
from pathlib import Path

from builder import engine
from builder.bootstrap import bootstrap
from builder.commands import BuildError, run

REPOSITORY = "testbed-base"
UPSTREAM = "python:3.11-slim-bookworm"


def build_base(tag: str, architecture: str, *, force: bool = False) -> bool:
    """Return whether there was anything to build."""
    name = f"{REPOSITORY}:{tag}"
    here = Path(__file__).parent
    content_hash = engine.hash_inputs(here, [here / "bootstrap.py", here / "bytecode.py"], UPSTREAM)
    if not force and engine.is_current(name, architecture, content_hash):
        return False
    print(f"{name}: building", flush=True)
    with tempfile.TemporaryDirectory(prefix="testbed-base-") as folder:
        scratch = Path(folder)
        try:
            run("docker", "pull", "--quiet", f"--platform=linux/{architecture}", UPSTREAM, timeout=300)
        except BuildError:
            print(f"{name}: {UPSTREAM} cannot be pulled, so bootstrapping Debian", flush=True)
            bootstrap(name, architecture, content_hash, scratch)
            engine.require(name, architecture)
        else:
            (scratch / "Dockerfile").write_text(f"FROM {UPSTREAM}\n")
            engine.build(name, architecture, content_hash, scratch)
    return True
