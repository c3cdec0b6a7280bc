"""Writes the stand-ins for a service's files."""

from collections.abc import Mapping
from pathlib import Path

Tree = dict[str, str]  # A folder's texts, by their paths within it.


def write_views(folder: Path, contents: Mapping[str, str | Tree]) -> dict[str, Path]:
    """Writes the stand-in for each file or folder, and returns them by the path that each is to cover."""
    views = {target: folder / target.strip("/").replace("/", "-") for target in contents}
    for target, view in views.items():
        content = contents[target]
        for name, text in ({"": content} if isinstance(content, str) else content).items():
            (view / name).parent.mkdir(parents=True, exist_ok=True)
            (view / name).write_text(text)
        for path in (view, *view.rglob("*")):  # Whatever the rig's umask, and whoever the service runs as.
            path.chmod(0o755 if path.is_dir() else 0o644)
    return views


def rewrite(view: Path, text: str) -> None:
    """In place, as a mount holds on to the file and not to its name. The text must be no shorter."""
    with view.open("r+") as file:
        file.write(text)
