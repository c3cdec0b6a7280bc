"""Finds the answer in a JSON reply, where the load does not say where it is."""

import re
from functools import lru_cache
from typing import Any

_ANSWERS = frozenset({"answer", "finalanswer", "answertext"})
_WRAPPERS = frozenset({"data", "result", "response", "output", "outputs"})
_MAY_ANSWER = _WRAPPERS | {
    *("text", "reply", "replies", "content", "message", "completion", "choices", "answers"),
    *("generatedtext", "generation", "outputtext", "textresponse", "summary"),
}
# By the last word of a key, so `top_passages` and `sourceDocuments` are here too.
_ECHOES = frozenset(
    {
        *("source", "sources", "citations", "references", "refs", "evidence", "context", "contexts"),
        *(
            "retrieved",
            "retrieval",
            "documents",
            "docs",
            "chunks",
            "passages",
            "snippets",
            "excerpts",
            "nodes",
        ),
        *("question", "query", "input", "prompt", "history"),
    }
)
_OPEN_AN_ECHO = ("source", "retrieved")
# These are a search's answer, where no more than a message stands beside them.
_FINDS = frozenset({"hits", "matches", "results"})
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_STATUSES = ("ok", "success")


def _plain(key: str) -> str:
    return key.lower().replace("_", "")


def answer_in(document: Any) -> Any:
    """Its `answer`, or else all but the sources and the question that it echoes beside a likely answer."""
    if isinstance(document, list):
        return list(map(answer_in, document))
    if not isinstance(document, dict):
        return document
    names = {key: _plain(key) for key in document}
    if named := [key for key, name in names.items() if name in _ANSWERS]:
        return answer_in(document[named[0]])
    # With no such field it may be a search, whose documents are its answer.
    answers = {name for key, name in names.items() if name in _MAY_ANSWER and not _is_status(document[key])}
    return {
        key: answer_in(value) if names[key] in _MAY_ANSWER else value
        for key, value in document.items()
        if not (answers and _is_echo(key, bool(answers - {"message", "summary"})))
    }


@lru_cache(1024)
def _is_echo(key: str, finds_are_sources: bool) -> bool:
    words = [word.lower() for word in _WORD.findall(key)] or [""]
    is_find = finds_are_sources and words[-1] in _FINDS
    return is_find or words[-1] in _ECHOES or words[0].startswith(_OPEN_AN_ECHO)


def _is_status(value: Any) -> bool:
    return isinstance(value, str) and value.lower() in _STATUSES
