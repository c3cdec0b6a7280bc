"""The service on the device: POST /ask retrieves passages and has the reader pick the answer."""

import os
from collections.abc import Mapping
from dataclasses import asdict
from http import HTTPStatus
from pathlib import Path

from clinic_rag import model
from clinic_rag.breaker import Breaker
from clinic_rag.client import ReaderClient, ReaderError
from clinic_rag.corpus import HANDBOOK, Passage, load_corpus
from clinic_rag.retrieval import Index, Read, Search
from clinic_rag.server import RequestError, Route, serve
from clinic_rag.variants import Answer, BusyError, Naive, Resilient, one_a_core

NOTHING_FOUND = Answer("Nothing in the documents matches that question.", degraded=False)


def routes(search: Search, variant: Naive | Resilient) -> dict[str, Route]:
    def ask(request: object) -> Mapping[str, object]:
        match request:
            case {"question": str(question)} if question.strip():
                hits = search(question)
            case _:
                raise RequestError(HTTPStatus.BAD_REQUEST, 'send {"question": "..."}')
        try:
            return asdict(variant.answer(question, hits) if hits else NOTHING_FOUND)
        except ReaderError as error:
            raise RequestError(HTTPStatus.BAD_GATEWAY, str(error)) from None
        except BusyError as error:
            raise RequestError(HTTPStatus.SERVICE_UNAVAILABLE, str(error)) from None

    return {"/ask": ask}


def load_search(passages: list[Passage], environment: Mapping[str, str]) -> Search:
    if not model.are_wanted(environment, default="none"):
        return Index(passages).search
    # Imported here, so that with no models the device needs only the standard library.
    from clinic_rag.embedding import MiniLM
    from clinic_rag.hybrid import HybridIndex

    vectors = Path(environment.get("VECTORS") or model.locate(model.HANDBOOK_VECTORS))
    return HybridIndex(passages, MiniLM(), vectors).search


def load_fallback(passages: list[Passage], environment: Mapping[str, str]) -> Read:
    if not model.are_wanted(environment, default="none"):
        return Index(passages).extract
    from clinic_rag.spans import SpanReader

    return one_a_core(SpanReader(passages=1))


def configure(environment: Mapping[str, str] = os.environ) -> dict[str, Route]:
    corpus = Path(environment.get("CORPUS") or HANDBOOK)
    try:
        passages = load_corpus(corpus)
    except (OSError, ValueError) as error:
        raise ValueError(f"CORPUS {corpus}: {error}") from None
    reader = ReaderClient(environment.get("READER_URL", "http://reader:8000"))
    variant: Naive | Resilient
    match environment.get("VARIANT", "resilient"):
        case "naive":
            variant = Naive(reader)
        case "resilient":
            variant = Resilient(reader, load_fallback(passages, environment), Breaker())
        case other:
            raise ValueError(f"VARIANT must be naive or resilient, not {other!r}")
    return routes(load_search(passages, environment), variant)


if __name__ == "__main__":
    serve(configure)
