"""What an event is for, going by the words of its name. Apps agree on the words, not on how to join them."""

import re
from enum import Enum, auto
from functools import lru_cache

from testbed.workload.streams.framing import Event


class Kind(Enum):
    """Of an event with two names, the earlier kind here holds."""

    ERROR = auto()
    REASONING = auto()
    SOURCES = auto()
    PING = auto()
    LAST = auto()  # Ends the stream.
    END = auto()  # Ends a message, and an agent may go on to another.
    OTHER = auto()
    REPLACEMENT = auto()  # The whole answer, in place of what came before.
    TOKEN = auto()
    MESSAGE = auto()  # Has no name, or one that says only that it may hold the answer.


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_NAMING_KEYS = ("event", "type", "event_type", "kind", "object")
_TAG = re.compile(r"\s*\[(DONE|END|ERROR|SOURCES)\]")

_OF_THE_STREAM = _words("stream streaming run response workflow chat of event")
_OF_A_MESSAGE = _OF_THE_STREAM | _words("message answer generation conversation text")
_OF_THE_ANSWER = _OF_A_MESSAGE | _words(
    "messages on llm model ai assistant agent bot content output block completion data new partial reply"
    " result generate generating"
)
_TOKENS = _words("token tokens delta chunk word")
_ENDS = _words("done end finish finished complete completed incomplete stop close finalize eof")
_ERRORS = _words("error err failed failure exception abort aborted")
# A kind, the words of which its name has one, and the only others that it may have.
_KINDS: tuple[tuple[Kind, frozenset[str], frozenset[str] | None], ...] = (
    (Kind.ERROR, _ERRORS, _OF_THE_ANSWER - {"output"} | _words("fatal server internal upstream api")),
    (Kind.REASONING, _words("reasoning thinking think thought thoughts"), None),
    (
        Kind.SOURCES,
        _words("source sources citation citations context contexts documents docs references"),
        None,
    ),
    (Kind.SOURCES, _words("chunks retrieval retrieved passages"), None),
    (Kind.PING, _words("ping heartbeat keepalive alive"), None),
    (Kind.LAST, _ENDS, _OF_THE_STREAM),
    (Kind.END, _ENDS, _OF_A_MESSAGE - {"text"}),
    (Kind.TOKEN, _TOKENS, _OF_THE_ANSWER | {"final"}),
    (Kind.REPLACEMENT, _words("final replace full"), _OF_THE_ANSWER),
    (Kind.MESSAGE, _OF_THE_ANSWER, frozenset()),
)


def names_of(event: Event) -> tuple[str, ...]:
    """That of its `event:` line, and any that its data gives."""
    if isinstance(event.value, dict):
        inner = [name for key in _NAMING_KEYS if isinstance(name := event.value.get(key), str)]
    else:
        inner = [tag[1]] if (tag := _TAG.match(event.data)) else []
    return tuple(name[:100] for name in (event.name, *inner) if name)


def lists_sources(event: Event) -> bool:
    """For an event with no name, its keys may say so."""
    return isinstance(event.value, dict) and any(_kind(key) is Kind.SOURCES for key in event.value)


@lru_cache(1024)
def kind_of(names: tuple[str, ...]) -> Kind:
    return min(map(_kind, names), key=lambda kind: kind.value, default=Kind.MESSAGE)


def _kind(name: str) -> Kind:
    words = {word.lower() for word in _WORD.findall(name)}
    for kind, telling, allowed in _KINDS:
        if words & telling and (allowed is None or words <= telling | allowed):
            return kind
    return Kind.OTHER
