"""Search by meaning and by terms. `python3 -m clinic_rag.hybrid CORPUS FILE` writes a file for VECTORS."""

import argparse
import hashlib
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from clinic_rag.corpus import Passage, load_corpus
from clinic_rag.embedding import MiniLM, Vector
from clinic_rag.retrieval import TOP_PASSAGES, Hit, Index

Embed = Callable[[str], Vector]

# Beside similarity, at weight 1. MiniLM blurs names and numbers, which shared terms make up for.
TERMS_WEIGHT = 0.5
UNRELATED = 0.25  # A passage that scores no more than this is not returned.


def _titled(passage: Passage) -> str:
    return f"{passage.title} {passage.text}"


def _key(passage: Passage) -> str:
    return hashlib.sha256(_titled(passage).encode()).hexdigest()


def save_vectors(passages: Sequence[Passage], embed: Embed, file: Path) -> None:
    """Embedding a corpus takes a small board far longer than it takes to start, so it is done beforehand."""
    with file.open("wb") as output:
        np.savez(output, keys=[_key(p) for p in passages], vectors=[embed(_titled(p)) for p in passages])


class HybridIndex:
    def __init__(self, passages: Sequence[Passage], embed: Embed, vectors: Path) -> None:
        """Passages that the file `vectors` lacks are embedded now."""
        self._passages, self._embed, self._terms = passages, embed, Index(passages)
        with np.load(vectors) as saved:
            known = dict(zip(saved["keys"], saved["vectors"], strict=True))
        self._vectors = np.array(
            [known[_key(p)] if _key(p) in known else embed(_titled(p)) for p in passages]
        )

    def search(self, question: str) -> list[Hit]:
        """The best passages first."""
        scores = self._vectors @ self._embed(question)
        by_terms = self._terms.scores(question)
        best_by_terms = max(by_terms.values(), default=1)
        for position, score in by_terms.items():
            scores[position] += TERMS_WEIGHT * score / best_by_terms
        best = np.argsort(-scores, kind="stable")[:TOP_PASSAGES]
        return [Hit(self._passages[at].text, float(scores[at])) for at in best if scores[at] > UNRELATED]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("file", type=Path)
    arguments = parser.parse_args()
    try:
        save_vectors(load_corpus(arguments.corpus), MiniLM(), arguments.file)
    except (OSError, ValueError) as error:
        sys.exit(f"cannot embed {arguments.corpus}: {error}")
