"""What the Docker engine holds, and whether an image there is current."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from builder.commands import BuildError, run

HASH_LABEL = "testbed.content-hash"


@dataclass(frozen=True)
class Image:
    id: str
    architecture: str
    content_hash: str | None


def architectures() -> dict[str, str]:
    """Map each tag to its architecture, the engine's own last."""
    try:
        native = run("docker", "version", "--format", "{{.Server.Arch}}", timeout=30).strip()
    except BuildError as error:
        raise BuildError(f"no Docker engine answers: {error}") from None
    if native not in ("amd64", "arm64"):
        raise BuildError(f"the engine runs on {native}; the images are for amd64 and arm64")
    return {"arm64": "arm64", "latest": native}


def find(name: str) -> Image | None:
    if not run("docker", "image", "ls", "--quiet", name, timeout=30).strip():
        return None
    (details,) = json.loads(run("docker", "image", "inspect", name, timeout=30))
    labels = details["Config"].get("Labels") or {}
    return Image(details["Id"], details["Architecture"], labels.get(HASH_LABEL))


def is_current(name: str, architecture: str, content_hash: str) -> bool:
    image = find(name)
    return image is not None and (image.architecture, image.content_hash) == (architecture, content_hash)


def require(name: str, architecture: str) -> Image:
    """Read the image back: some engines record their own architecture whatever was asked for."""
    image = find(name)
    if image is None:
        raise BuildError(f"the engine has no image {name}")
    if image.architecture != architecture:
        raise BuildError(f"the engine recorded {name} as {image.architecture}, not {architecture}")
    return image


def build(name: str, architecture: str, content_hash: str, context: Path, *options: str) -> None:
    run(
        *("docker", "build", "--quiet", "--force-rm", "--network=none", f"--platform=linux/{architecture}"),
        *(f"--tag={name}", f"--label={HASH_LABEL}={content_hash}", *options),
        context,
        timeout=600,
    )
    require(name, architecture)


def hash_inputs(root: Path, files: Iterable[Path], *facts: str) -> str:
    """Hash the files' contents and their names under `root`, so that a second checkout agrees."""
    contents = {str(file.relative_to(root)): hashlib.sha256(file.read_bytes()).hexdigest() for file in files}
    return hashlib.sha256(json.dumps([contents, facts], sort_keys=True).encode()).hexdigest()
