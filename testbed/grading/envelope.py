"""Finds the answer in a JSON reply, where the load does not say where it is."""

from typing import Any

_ANSWERS = frozenset({"answer", "finalanswer", "answertext"})
_WRAPPERS = frozenset({"data", "result", "response", "output", "outputs"})
_MAY_ANSWER = _WRAPPERS | {
    *("text", "reply", "replies", "content", "message", "completion", "choices", "answers"),
    *("generatedtext", "generation", "outputtext", "textresponse", "summary"),
}
_ECHOES = frozenset(
    {
        *("source", "sources", "sourcedocuments", "sourcenodes", "citations", "references", "evidence"),
        *("context", "contexts", "retrievedcontexts", "retrieved", "documents", "docs", "chunks"),
        *("passages", "snippets", "question", "query", "input", "prompt", "history", "chathistory"),
    }
)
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
        return document[named[0]]
    # With no such field it may be a search, whose documents are its answer.
    has_answer = any(name in _MAY_ANSWER and not _is_status(document[key]) for key, name in names.items())
    return {
        key: answer_in(value) if names[key] in _MAY_ANSWER else value
        for key, value in document.items()
        if not (has_answer and names[key] in _ECHOES)
    }


def _is_status(value: Any) -> bool:
    return isinstance(value, str) and value.lower() in _STATUSES
