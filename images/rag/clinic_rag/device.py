"""The service on the device: POST /ask retrieves passages and has the reader pick the answer."""

import os
from collections.abc import Mapping
from dataclasses import asdict
from http import HTTPStatus
from pathlib import Path

from clinic_rag.breaker import Breaker
from clinic_rag.client import ReaderClient, ReaderError
from clinic_rag.corpus import HANDBOOK, load_corpus
from clinic_rag.retrieval import Index
from clinic_rag.server import RequestError, Route, serve
from clinic_rag.variants import Answer, Naive, Resilient

NOTHING_FOUND = Answer("Nothing in the documents matches that question.", degraded=False)


def routes(index: Index, variant: Naive | Resilient) -> dict[str, Route]:
    def ask(request: object) -> Mapping[str, object]:
        match request:
            case {"question": str(question)} if question.strip():
                hits = index.search(question)
            case _:
                raise RequestError(HTTPStatus.BAD_REQUEST, 'send {"question": "..."}')
        try:
            return asdict(variant.answer(question, hits) if hits else NOTHING_FOUND)
        except ReaderError as error:
            raise RequestError(HTTPStatus.BAD_GATEWAY, str(error)) from None

    return {"/ask": ask}


def configure(environment: Mapping[str, str] = os.environ) -> dict[str, Route]:
    corpus = Path(environment.get("CORPUS") or HANDBOOK)
    try:
        index = Index(load_corpus(corpus))
    except (OSError, ValueError) as error:
        raise ValueError(f"CORPUS {corpus}: {error}") from None
    reader = ReaderClient(environment.get("READER_URL", "http://reader:8000"))
    match environment.get("VARIANT", "resilient"):
        case "naive":
            return routes(index, Naive(reader))
        case "resilient":
            return routes(index, Resilient(reader, index, Breaker()))
        case other:
            raise ValueError(f"VARIANT must be naive or resilient, not {other!r}")


if __name__ == "__main__":
    serve(configure)
