"""Splits text nearly as a model's tokenizer does, for a server that gives its count only at the end.

It always takes the longest token that fits. That is exact for one token's text, and close for prose.
"""

from testbed.rig.language.gguf import Header

_LONGEST = 32
_BYTES_A_TOKEN = 4  # Of English, where the file has no vocabulary.
_VISIBLE = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
_INVISIBLE = [byte for byte in range(256) if byte not in _VISIBLE]
# GPT-2's vocabularies spell each invisible byte as a letter from U+0100 on.
_AS_LETTERS = {byte: 0x100 + place for place, byte in enumerate(_INVISIBLE)}

Token = str | int


class Vocabulary:
    def __init__(self, header: Header) -> None:
        self._kind = header.fields.get("tokenizer.ggml.model")
        tokens = header.fields.get("tokenizer.ggml.tokens", ())
        self._tokens = {token.decode(errors="replace") for token in tokens}

    def _spelled(self, text: str) -> str:
        if self._kind == b"gpt2":
            return text.encode(errors="replace").decode("latin-1").translate(_AS_LETTERS)
        return (f" {text.lower()}" if self._kind == b"bert" else text).replace(" ", "▁")

    def split(self, text: str) -> list[Token]:
        if not self._tokens:
            return [text[at : at + _BYTES_A_TOKEN] for at in range(0, len(text), _BYTES_A_TOKEN)]
        text, at, tokens = self._spelled(text), 0, list[Token]()
        while at < len(text):
            sizes = range(min(_LONGEST, len(text) - at), 0, -1)
            size = next((size for size in sizes if text[at : at + size] in self._tokens), 0)
            tokens += [text[at : at + size]] if size else text[at].encode(errors="replace")
            at += size or 1
        return tokens
