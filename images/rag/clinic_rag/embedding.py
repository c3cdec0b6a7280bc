"""Sentence and token embeddings from quantized MiniLM."""

from dataclasses import dataclass

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from tokenizers import Tokenizer

from clinic_rag import model

MAX_TOKENS = 256


@dataclass(frozen=True)
class Embedding:
    """Unit vectors: one for the whole text, and a row for each token."""

    whole: NDArray[np.float32]
    tokens: NDArray[np.float32]

    def similarity(self, other: "Embedding") -> float:
        return float(self.whole @ other.whole)

    def coverage_by(self, other: "Embedding") -> float:
        """How well each token here is matched by its nearest there. Extra clauses there cost nothing."""
        return float((self.tokens @ other.tokens.T).max(axis=1).mean())


class MiniLM:
    def __init__(self) -> None:
        self._tokenizer = Tokenizer.from_file(str(model.locate(model.TOKENIZER)))
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(MAX_TOKENS)
        options = onnxruntime.SessionOptions()
        # The default pool is sized from the host's cores, whatever the container's budget.
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(
            model.locate(model.WEIGHTS), options, providers=["CPUExecutionProvider"]
        )

    def __call__(self, text: str) -> Embedding:
        """Never batched: the quantization would make it depend on its neighbours."""
        ids = np.array([self._tokenizer.encode(text).ids], dtype=np.int64)
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        vectors = self._session.run(None, inputs)[0][0]
        words = vectors[1:-1] if len(vectors) > 2 else vectors  # Without [CLS] and [SEP], if there is more.
        return Embedding(_unit(vectors.mean(axis=0)), _unit(words))


def _unit(vectors: NDArray[np.float32]) -> NDArray[np.float32]:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=-1, keepdims=True), dtype=np.float32)
