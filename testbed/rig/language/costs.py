"""The seconds that a board takes over a prompt, and over a new token.

A pass through the model multiplies by every weight for each of its tokens, but reads each weight only once.
So a prompt is bound by arithmetic, whose cost depends on the weights' type, and a new token by memory.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from testbed.rig.language.shape import Matrices, Shape

_BATCH = 512  # The tokens of a prompt that go into one pass, in both Ollama and llama.cpp.
_FITTED_THREADS = 4
_STARTING, _LOADING_SHARE = 1.0, 1 / 8
_UNUSUAL_SPREAD = (2.0, 1.5)  # About the worst on a Pi 4 when a whole format is left out of the fit.
# For types that no published timing covers: the type whose code is most alike.
_ALIKE = {
    **dict.fromkeys(("IQ1_S", "IQ1_M", "IQ2_XXS", "IQ2_XS", "IQ2_S", "IQ3_XXS"), "IQ3_S"),
    **dict.fromkeys(("IQ4_XS", "MXFP4"), "IQ4_NL"),
    **dict.fromkeys(("F32", "BF16"), "F16"),
    "Q2_K": "Q3_K",
}


@dataclass(frozen=True)
class Rates:
    """A board's figures, on four threads."""

    products: dict[str, float]  # Billions a second, by the type of the weights.
    attention: float  # The same, between tokens.
    bandwidth: float  # GB a second.
    overlap: (
        float  # At 1, reading and arithmetic take turns. The higher, the more the longer hides the other.
    )
    scaling: float  # Arithmetic's rate goes as the threads to this power.
    crowding: float  # And the bandwidth falls as the threads to this one.

    def of_type(self, name: str) -> float:
        return self.products.get(name) or self.products[_ALIKE.get(name, "Q5_0")]


@dataclass(frozen=True)
class Board:
    """A board's rates, and how far they can be trusted."""

    rates: Rates
    cores: int
    fitted: bool  # To timings of this very board. Otherwise they are reasoned from another's.
    published_types: list[str]
    published_threads: list[int]
    spread: tuple[float, float]  # The factor by which reading, and writing, may be out either way.

    def is_fitted_for(self, shape: Shape, threads: int) -> bool:
        """Whether published timings cover something like this."""
        products = shape.layers.products
        unpublished = sum(count for name, count in products.items() if name not in self.published_types)
        is_usual = (
            bool(shape.head.size) and not shape.experts.size and unpublished < sum(products.values()) / 4
        )
        return self.fitted and is_usual and threads in self.published_threads

    def spread_for(self, shape: Shape, threads: int) -> tuple[float, float]:
        least = (1, 1) if self.is_fitted_for(shape, threads) else _UNUSUAL_SPREAD
        return max(self.spread[0], least[0]), max(self.spread[1], least[1])


class Costs:
    """Those of one model on one board."""

    def __init__(self, shape: Shape, rates: Rates, threads: int) -> None:
        self.shape, self.threads, self._overlap = shape, threads, rates.overlap
        share = threads / _FITTED_THREADS
        arithmetic = 1e9 * share**rates.scaling

        def seconds(matrices: Matrices) -> float:
            return float(sum(n / rates.of_type(name) for name, n in matrices.products.items()) / arithmetic)

        self._token, self._head = seconds(shape.layers) + seconds(shape.experts), seconds(shape.head)
        self._look = shape.attention / rates.attention / arithmetic
        self._bandwidth: float = 1e9 * rates.bandwidth / min(1, share) ** rates.crowding

    def _pass(self, tokens: int, outputs: int) -> float:
        reading = self.shape.bytes_read(tokens) / self._bandwidth
        arithmetic = tokens * self._token + outputs * self._head
        return float((reading**self._overlap + arithmetic**self._overlap) ** (1 / self._overlap))

    def prompt(self, tokens: int, cached: int = 0) -> float:
        """Up to the first new token. `cached` of the `tokens` need no work, but the last always does."""
        cached = max(0, min(cached, tokens - 1))
        seconds = 0.0
        for start in range(cached, max(1, tokens), _BATCH):
            count = max(1, min(_BATCH, tokens - start))
            seconds += self._pass(count, start + count >= tokens)
            seconds += count * self._look * self.shape.looked_at(start + count / 2)
        return seconds

    def loading(self, disk_rate: float | None) -> float:
        """Reasoned, not fitted: a process starts, and its weights are faulted in, copied and repacked."""
        return _STARTING + self.shape.size / min(self._bandwidth * _LOADING_SHARE, disk_rate or math.inf)

    def step(self, positions: Sequence[float]) -> float:
        """One more token for each of several replies, which have these many tokens before them."""
        looked_at = math.fsum(map(self.shape.looked_at, positions))
        look = max(self._look, self.shape.cached / self._bandwidth)
        return self._pass(len(positions), len(positions)) + looked_at * look
