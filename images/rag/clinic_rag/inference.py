"""Loads a model's two parts, the same way for each model."""

from typing import Any

import onnxruntime
from tokenizers import Tokenizer

from clinic_rag import model


def load_tokenizer(name: str, most_tokens: int) -> Any:
    tokenizer = Tokenizer.from_file(str(model.locate(name)))
    tokenizer.no_padding()
    tokenizer.enable_truncation(most_tokens)
    return tokenizer


def load_session(name: str) -> Any:
    options = onnxruntime.SessionOptions()
    # Each request has a thread already, and a pool's idle threads would spin on a battery.
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    return onnxruntime.InferenceSession(model.locate(name), options, providers=["CPUExecutionProvider"])
