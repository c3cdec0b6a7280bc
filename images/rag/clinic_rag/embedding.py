"""Sentence embeddings from quantized MiniLM."""

import numpy as np
from numpy.typing import NDArray

from clinic_rag import model
from clinic_rag.inference import load_session, load_tokenizer

MAX_TOKENS = 256

Vector = NDArray[np.float32]


class MiniLM:
    def __init__(self) -> None:
        self._tokenizer = load_tokenizer(model.EMBEDDER_TOKENIZER, MAX_TOKENS)
        self._session = load_session(model.EMBEDDER_WEIGHTS)

    def __call__(self, text: str) -> Vector:
        """A unit vector. Never batched: the quantization would make it depend on its neighbours."""
        ids = np.array([self._tokenizer.encode(text).ids], dtype=np.int64)
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        mean = self._session.run(None, inputs)[0][0].mean(axis=0)
        return np.asarray(mean / np.linalg.norm(mean), dtype=np.float32)
