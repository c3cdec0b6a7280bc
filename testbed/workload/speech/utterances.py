"""Finds what a speech server has heard in one of its messages, under the keys in common use."""

from collections.abc import Iterator
from typing import Any, NamedTuple

_TEXTS = ("transcript", "text", "partial", "transcription", "hypothesis")
_WRAPPERS = ("channel", "alternatives", "hypotheses", "result", "data", "payload")
_LISTS = ("segments", "results", "chunks")
_FINAL_FLAGS = ("is_final", "isFinal", "final", "completed", "end_of_turn")
_PARTIAL_FLAGS = ("is_partial", "isPartial", "IsPartial", "partial", "interim")
_NAMES = ("type", "event", "message_type", "status")
_NUMBERS = ("segment", "segment_id", "turn_order", "turn_index", "item_id")
_DEEPEST = 6


class Utterance(NamedTuple):
    text: str
    is_final: bool | None  # None where the server does not say.
    place: object = None  # If it has one, a later utterance in the same place corrects it.


def utterances_in(message: Any) -> list[Utterance]:
    if isinstance(message, str):
        return [Utterance(message, None)]
    if not isinstance(message, dict):
        return []
    if isinstance(lines := message.get("lines"), list):  # All that was heard so far, each time.
        settled = " ".join(found.text for line in lines for found in _within(line, 1))
        pending = " ".join(
            str(message.get(key) or "") for key in ("buffer_diarization", "buffer_transcription")
        )
        return [Utterance(settled, True, "lines"), Utterance(pending, False)]
    return list(_within(message, 0))


def _within(part: Any, depth: int) -> Iterator[Utterance]:
    if isinstance(part, list):  # Guesses at the same words, the best first.
        part = part[0] if part else None
    if not isinstance(part, dict) or depth > _DEEPEST:
        return
    is_final, place = finality_of(part), place_of(part)
    if key := next((key for key in _TEXTS if isinstance(part.get(key), str)), None):
        yield Utterance(part[key], False if key == "partial" else is_final, place)
        return
    inner = [found for key in _WRAPPERS for found in _within(part.get(key), depth + 1)]
    for key in _LISTS:
        for item in part[key] if isinstance(part.get(key), list) else ():
            start = item.get("start") if key == "segments" and isinstance(item, dict) else None
            inner += [_placed(found, None, start) for found in _within(item, depth + 1)]
    yield from (_placed(found, is_final, place) for found in inner)


def _placed(found: Utterance, is_final: bool | None, place: object) -> Utterance:
    """With what the object around it says."""
    own_place = found.place if found.place is not None or place is None else str(place)
    return Utterance(found.text, is_final if found.is_final is None else found.is_final, own_place)


def finality_of(part: dict[str, Any]) -> bool | None:
    for keys, means_final in ((_FINAL_FLAGS, True), (_PARTIAL_FLAGS, False)):
        for key in keys:
            if isinstance(part.get(key), bool):
                return bool(part[key] == means_final)
    name = " ".join(str(part.get(key, "")) for key in _NAMES).lower()
    if "partial" in name or "interim" in name:
        return False
    return True if "final" in name or "completed" in name else None


def place_of(part: dict[str, Any]) -> object:
    return next((part[key] for key in _NUMBERS if isinstance(part.get(key), int | str)), None)
