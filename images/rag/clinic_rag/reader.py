"""The service in the cloud: POST /read picks the sentence that answers a question from the passages sent."""

import os
from collections.abc import Mapping, Sequence
from functools import lru_cache
from http import HTTPStatus

from clinic_rag import model
from clinic_rag.corpus import Passage
from clinic_rag.retrieval import TOP_PASSAGES, Hit, Index, Read
from clinic_rag.server import RequestError, Route, serve

CACHED_ANSWERS = 256


def read_by_terms(question: str, hits: Sequence[Hit]) -> str:
    return Index([Passage("", hit.text) for hit in hits]).extract(question, hits)


def load_reader(environment: Mapping[str, str] = os.environ) -> Read:
    if not model.are_wanted(environment, default="real"):
        return read_by_terms
    from clinic_rag.spans import SpanReader

    # A real cloud has cores of its own, but this one shares the host's with the device.
    read = lru_cache(CACHED_ANSWERS)(SpanReader(passages=TOP_PASSAGES))
    return lambda question, hits: read(question, tuple(hits))


def routes(reader: Read) -> dict[str, Route]:
    def read(request: object) -> Mapping[str, object]:
        match request:
            case {"question": str(question), "passages": list(passages)} if passages:
                return {"answer": reader(question, [_hit(passage) for passage in passages])}
        raise RequestError(HTTPStatus.BAD_REQUEST, 'send {"question": "...", "passages": [...]}')

    return {"/read": read}


def _hit(passage: object) -> Hit:
    match passage:
        case {"text": str(text), "score": int(score) | float(score)} if text.strip() and score > 0:
            return Hit(text, score)
    raise RequestError(HTTPStatus.BAD_REQUEST, "each passage needs a text and a score above 0")


if __name__ == "__main__":
    serve(lambda: routes(load_reader()))
