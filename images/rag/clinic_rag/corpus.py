"""Reads a corpus: Markdown, or SQuAD v1.1 when the file's name ends in .json."""

import json
from dataclasses import dataclass
from pathlib import Path

HANDBOOK = Path(__file__).with_name("handbook.md")


@dataclass(frozen=True)
class Passage:
    title: str
    text: str


def load_corpus(path: Path) -> list[Passage]:
    content = path.read_text(encoding="utf-8")
    passages = _squad(content) if path.suffix == ".json" else _markdown(content)
    if not passages:
        raise ValueError("it holds no passages")
    return passages


def _squad(content: str) -> list[Passage]:
    try:
        return [
            Passage(article["title"].replace("_", " "), paragraph["context"])
            for article in json.loads(content)["data"]
            for paragraph in article["paragraphs"]
        ]
    except (KeyError, TypeError) as error:
        raise ValueError(f"it is not in SQuAD v1.1 format ({error!r})") from None


def _markdown(content: str) -> list[Passage]:
    """Each paragraph is a passage, titled by the heading above it."""
    passages, title = [], ""
    for block in content.split("\n\n"):
        lines = block.strip().splitlines()
        while lines and lines[0].startswith("#"):
            title = lines.pop(0).lstrip("# ")
        if lines:
            passages.append(Passage(title, " ".join(lines)))
    return passages
