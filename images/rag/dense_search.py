"""Serves POST /search: the passage whose MiniLM embedding is nearest. It is mounted into testbed-rag."""

from collections.abc import Mapping
from http import HTTPStatus
from pathlib import Path
from tempfile import TemporaryDirectory

from clinic_rag.corpus import load_corpus
from clinic_rag.embedding import MiniLM
from clinic_rag.server import RequestError, Route, serve


def routes() -> dict[str, Route]:
    corpus = Path(__file__).with_name("corpus")
    with TemporaryDirectory() as folder:
        # The mount hides the file's own name, by which its format is known.
        named = Path(folder, "corpus.json" if corpus.read_bytes().lstrip().startswith(b"{") else "corpus.md")
        named.symlink_to(corpus)
        passages = [passage.text for passage in load_corpus(named)]
    embed = MiniLM()
    embedded = {passage: embed(passage) for passage in passages}

    def search(request: object) -> Mapping[str, object]:
        if not isinstance(request, dict) or not isinstance(request.get("question"), str):
            raise RequestError(HTTPStatus.BAD_REQUEST, 'send {"question": "..."}')
        question = embed(request["question"])
        return {"passage": max(embedded, key=lambda passage: float(question @ embedded[passage]))}

    return {"/search": search}


if __name__ == "__main__":
    serve(routes)
