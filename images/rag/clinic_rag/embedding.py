"""Sentence embeddings from quantized MiniLM."""

import numpy as np
import onnxruntime  # type: ignore[import-untyped, unused-ignore]
from numpy.typing import NDArray
from tokenizers import Tokenizer  # type: ignore[import-untyped, unused-ignore]

from clinic_rag import model

MAX_TOKENS = 256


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

    def __call__(self, text: str) -> NDArray[np.float32]:
        """A unit vector. Never batched: the quantization would make it depend on its neighbours."""
        ids = np.array([self._tokenizer.encode(text).ids], dtype=np.int64)
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        pooled = self._session.run(None, inputs)[0][0].mean(axis=0)
        return np.asarray(pooled / np.linalg.norm(pooled), dtype=np.float32)
