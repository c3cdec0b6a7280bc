"""The service in the cloud: POST /read picks the sentence that answers a question from the passages sent."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from http import HTTPStatus

from clinic_rag.embedding import Embedding, MiniLM
from clinic_rag.retrieval import Hit
from clinic_rag.server import RequestError, Route, serve
from clinic_rag.text import sentences, terms

# Beside token coverage, at weight 1. MiniLM blurs names and numbers, which shared terms make up for,
# and a sentence alone may not name its subject, which its passage's retrieval score makes up for.
SIMILARITY_WEIGHT = 0.5
OVERLAP_WEIGHT = 0.5
RETRIEVAL_WEIGHT = 0.2
CACHED_SENTENCES = 1024  # About 50 kB each.


class Reader:
    def __init__(self, embed: Callable[[str], Embedding]) -> None:
        self._embed = embed
        self._embed_sentence = lru_cache(CACHED_SENTENCES)(embed)

    def read(self, question: str, hits: Sequence[Hit]) -> str:
        asked = self._embed(question)
        best_retrieval = max(hit.score for hit in hits)
        retrieval = {text: hit.score / best_retrieval for hit in hits for text in sentences(hit.text)}
        overlap = _overlaps(question, list(retrieval))

        def score(sentence: str) -> float:
            candidate = self._embed_sentence(sentence)
            return (
                asked.coverage_by(candidate)
                + SIMILARITY_WEIGHT * asked.similarity(candidate)
                + OVERLAP_WEIGHT * overlap[sentence]
                + RETRIEVAL_WEIGHT * retrieval[sentence]
            )

        return max(retrieval, key=score)


def _overlaps(question: str, candidates: Sequence[str]) -> dict[str, float]:
    """Each sentence's share of the question's terms, those that few candidates have counting most."""
    held = {sentence: set(terms(sentence)) for sentence in candidates}
    rarity = {
        term: math.log(1 + len(held) / (1 + sum(term in each for each in held.values())))
        for term in terms(question)
    }
    total = sum(rarity.values()) or 1
    return {
        sentence: sum(rarity[term] for term in rarity if term in held[sentence]) / total for sentence in held
    }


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
