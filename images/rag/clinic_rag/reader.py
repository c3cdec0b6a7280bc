"""The service in the cloud: POST /read picks the sentence that answers a question from the passages sent."""

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from http import HTTPStatus

import numpy as np
from numpy.typing import NDArray

from clinic_rag.embedding import MiniLM
from clinic_rag.retrieval import Hit
from clinic_rag.server import RequestError, Route, serve
from clinic_rag.text import sentences, terms

# Beside the cosine similarity. MiniLM blurs names and numbers, which shared terms make up for,
# and a sentence alone may not name its subject, which its passage's retrieval score makes up for.
OVERLAP_WEIGHT = 0.3
RETRIEVAL_WEIGHT = 0.2
CACHED_SENTENCES = 8192


class Reader:
    def __init__(self, embed: Callable[[str], NDArray[np.float32]]) -> None:
        self._embed = embed
        self._embed_sentence = lru_cache(CACHED_SENTENCES)(embed)

    def read(self, question: str, hits: Sequence[Hit]) -> str:
        meaning, wanted = self._embed(question), set(terms(question))
        best_retrieval = max(hit.score for hit in hits)

        def score(sentence: str, hit: Hit) -> float:
            similarity = float(meaning @ self._embed_sentence(sentence))
            overlap = len(wanted.intersection(terms(sentence))) / max(len(wanted), 1)
            return similarity + OVERLAP_WEIGHT * overlap + RETRIEVAL_WEIGHT * hit.score / best_retrieval

        candidates = [(sentence, hit) for hit in hits for sentence in sentences(hit.text)]
        return max(candidates, key=lambda candidate: score(*candidate))[0]


def routes(reader: Reader) -> dict[str, Route]:
    def read(request: object) -> Mapping[str, object]:
        match request:
            case {"question": str(question), "passages": list(passages)} if passages:
                return {"answer": reader.read(question, [_hit(passage) for passage in passages])}
        raise RequestError(HTTPStatus.BAD_REQUEST, 'send {"question": "...", "passages": [...]}')

    return {"/read": read}


def _hit(passage: object) -> Hit:
    match passage:
        case {"text": str(text), "score": int(score) | float(score)} if text.strip() and score > 0:
            return Hit(text, score)
    raise RequestError(HTTPStatus.BAD_REQUEST, "each passage needs a text and a score above 0")


if __name__ == "__main__":
    serve(lambda: routes(Reader(MiniLM())))
