"""What a model has to read and multiply for a token, from its tensors."""

import math
from collections import defaultdict
from dataclasses import dataclass, field

from testbed.rig.language.gguf import Header, Tensor, UnreadableModel

# Tables of which a token takes one row, and the towers for images and sound that Ollama keeps in one file.
_NOT_MULTIPLIED = ("token_embd", "per_layer_token_embd", "position_embd", "token_types", "v.", "a.", "mm.")
_CACHED_BYTES = 2  # Keys and values are kept as 16-bit floats.
_WINDOWED_SHARE = 5 / 6  # Of the layers, in a model with a sliding window. This is Gemma 3's.


@dataclass
class Matrices:
    products: dict[str, float] = field(default_factory=lambda: defaultdict(float))  # For a token, by type.
    size: float = 0

    def add(self, tensor: Tensor, used: float = 1) -> None:
        self.products[tensor.type] += tensor.weights * used
        self.size += tensor.size


@dataclass(frozen=True)
class Shape:
    layers: Matrices
    experts: Matrices
    experts_used: float  # The share of them that one token goes through.
    head: Matrices  # Only a token that is to be followed by a new one goes through it.
    attention: int  # Products for each earlier token that a token looks at.
    cached: int  # Bytes that are kept of each earlier token.
    window: int  # Or 0.
    context: int  # Or 0.
    size: int

    def looked_at(self, position: float) -> float:
        """How many earlier tokens a layer looks at, on average over the layers."""
        return position - _WINDOWED_SHARE * max(0, position - (self.window or position))

    def bytes_read(self, tokens: float) -> float:
        """By one pass with this many tokens. The more there are, the fewer experts are left out."""
        left_out = math.pow(1 - self.experts_used, tokens)
        return self.layers.size + self.head.size + self.experts.size * (1 - left_out)


def shape_of(header: Header) -> Shape:
    used = header.number("expert_used_count") / (header.number("expert_count") or 1) or 1
    matrices = {t.name.removesuffix(".weight"): t for t in header.tensors if len(t.dimensions) > 1}
    layers, experts, head = Matrices(), Matrices(), Matrices()
    attention = cached = 0
    for name, tensor in matrices.items():
        if name.endswith("_exps"):
            experts.add(tensor, used)
        elif name != "output" and not name.startswith(_NOT_MULTIPLIED):
            layers.add(tensor)
        if name.startswith("blk.") and name.endswith(".attn_output"):
            queries = tensor.dimensions[0]
            attention += 2 * queries
            cached += _CACHED_BYTES * _keys_and_values(matrices, name.removesuffix("output"), queries)
    if not layers.size:
        raise UnreadableModel("its file holds no layers")
    # With tied embeddings, the table of tokens is also the head. A model that only embeds has none.
    if (last := matrices.get("output") or matrices.get("token_embd")) and not header.number("pooling_type"):
        head.add(last)
    window, context = header.number("attention.sliding_window"), header.number("context_length")
    size = sum(tensor.size for tensor in header.tensors)
    return Shape(layers, experts, min(1, used), head, attention, cached, window, context, size)


def _keys_and_values(matrices: dict[str, Tensor], prefix: str, queries: int) -> int:
    if fused := matrices.get(f"{prefix}qkv"):
        return fused.dimensions[1] - queries
    return sum(tensor.dimensions[1] for part in "kv" if (tensor := matrices.get(prefix + part)))
