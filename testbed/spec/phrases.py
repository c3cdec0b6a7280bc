"""Phrases such as "3G intermittent, 2 GB ARM", whatever their case, order and spacing."""

import re
from dataclasses import dataclass
from functools import cache
from typing import Any

from testbed.spec.presets import device_presets, link_presets
from testbed.spec.quantities import parse_size
from testbed.spec.suggest import unknown

LONGEST_PHRASE = 200
_MEMORY = re.compile(r"(?<![\w.])(\d+(?:\.\d+)?)\s*([mg]i?b)(?![a-z])")
_CORES = re.compile(r"(?<![\w.])(\d+|single|dual|quad|octa)[\s-]*(?:cores?|cpus?)\b")
_CORE_WORDS = {"single": 1, "dual": 2, "quad": 4, "octa": 8}
_FILLERS = (
    "a an and with on over of plus ram memory connectivity connection network link device cpu raspberry"
)
_ARCHES = {
    "arm64": ["arm", "arm64", "aarch64", "armv8", "64 bit arm", "arm 64 bit"],
    "armv7": ["armv7", "armv7l", "armhf", "arm32", "32 bit arm", "arm 32 bit", "32 bit"],
    "amd64": ["x86", "amd64", "x86 64", "intel"],
}
_DEFAULT_DEVICE = {"arm64": "pi-4", "armv7": "pi-4"}

Meaning = tuple[str, Any]


@dataclass(frozen=True)
class Phrase:
    link: str | None = None
    intermittent: bool = False
    device: str | None = None
    memory: int | None = None
    cores: int | None = None
    arch: str | None = None
    host: bool = False

    @property
    def has_link(self) -> bool:
        return self.link is not None or self.intermittent

    @property
    def has_hardware(self) -> bool:
        return self.host or any(
            part is not None for part in (self.device, self.memory, self.cores, self.arch)
        )


@cache
def _vocabulary() -> dict[str, Meaning]:
    terms: dict[str, Meaning] = dict.fromkeys(_FILLERS.split(), ("filler", None))
    terms["intermittent"] = ("intermittent", True)
    terms["host"] = ("host", True)
    terms |= {word: ("arch", arch) for arch, words in _ARCHES.items() for word in words}
    for kind, presets in (("link", link_presets()), ("device", device_presets())):
        terms |= {word: (kind, name) for name, preset in presets.items() for word in preset.words}
    return terms


def parse_phrase(text: str) -> Phrase:
    if len(text) > LONGEST_PHRASE:
        raise ValueError(f"a phrase has at most {LONGEST_PHRASE} characters")
    rest = text.lower()
    if comma := re.search(r"(?<![\w.])(?<!pi )(?<!zero )\d+,\d+\s*[mg]i?b", rest):
        raise ValueError(f"{comma[0]!r} is ambiguous; write decimals with a point")
    meanings: list[Meaning] = [("memory", parse_size(m[0])) for m in _MEMORY.finditer(rest)]
    rest = _MEMORY.sub(" ", rest)
    meanings += [("cores", _CORE_WORDS.get(m[1]) or int(m[1])) for m in _CORES.finditer(rest)]
    rest = re.sub(r"(?<=3)\s*b\+", "b plus ", _CORES.sub(" ", rest)).replace("raspberrypi", "pi")
    meanings += _read_words(re.findall(r"[^\W_]+", re.sub(r"\brpi", "pi", rest)))

    parts: dict[str, Any] = {}
    for kind, value in meanings:
        if kind != "filler" and parts.setdefault(kind, value) != value:
            raise ValueError(f"{text!r} gives the {kind} twice, in different ways")
    if not parts:
        raise ValueError(f"{text!r} names no link or device; `testbed profiles` lists them")
    if "host" in parts and parts.keys() & {"device", "arch"}:
        raise ValueError(f"{text!r} names both this host and another device")
    if "device" not in parts and parts.get("arch") in _DEFAULT_DEVICE:
        parts["device"] = _DEFAULT_DEVICE[parts["arch"]]
    return Phrase(**parts)


def _read_words(words: list[str]) -> list[Meaning]:
    vocabulary = _vocabulary()
    meanings: list[Meaning] = []
    # Terms whose words may stand apart, as in "3G, 2 GB, slow". The longest go first.
    for term in sorted(vocabulary, key=len, reverse=True):
        pieces = term.split()
        if vocabulary[term][0] == "link" and len(pieces) > 1 and set(pieces) <= set(words):
            words = [word for word in words if word not in pieces]
            meanings.append(vocabulary[term])

    # Spacing does not count: "pi4", "pi 4" and "wi-fi" are matched with their spaces taken out.
    joined = {term.replace(" ", ""): meaning for term, meaning in vocabulary.items()}
    start = 0
    while start < len(words):
        for end in range(len(words), start, -1):
            found = _split("".join(words[start:end]), joined) if end == start + 1 else None
            whole = joined.get("".join(words[start:end]))
            if whole or found:
                meanings += [whole] if whole else found or []
                start = end
                break
        else:
            raise ValueError(_unknown_word(words, start))
    return meanings


def _split(word: str, joined: dict[str, Meaning]) -> list[Meaning] | None:
    """Reads two terms typed as one word, such as "3gintermittent" or "raspberrypi4"."""
    for cut in range(2, len(word) - 1):
        if word[:cut] in joined and word[cut:] in joined:
            return [joined[word[:cut]], joined[word[cut:]]]
    return None


def _unknown_word(words: list[str], start: int) -> str:
    terms = [term for term, (kind, _) in _vocabulary().items() if kind != "filler" or len(term) > 4]
    begins_a_term = any(term.startswith(words[start] + " ") for term in terms)
    word = " ".join(words[start : start + (2 if begins_a_term else 1)])
    if word[0].isdigit() and not word.endswith("g"):
        size = "".join(words[start : start + 2]) if word.isdigit() else word
        number = re.match(r"\d+", size)
        terms += [f"{number[0]} {unit}" for unit in ("GB", "MB", "cores")] if number else []
        word = size
    elif not begins_a_term:
        terms += [piece for term in terms for piece in term.split() if len(piece) > 3 and piece != word]
    return unknown("word", word, terms)
