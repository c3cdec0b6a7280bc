"""Finds the sentence that answers a question, with DistilBERT trained on SQuAD."""

from collections.abc import Sequence

import numpy as np

from clinic_rag import model
from clinic_rag.inference import load_session, load_tokenizer
from clinic_rag.retrieval import Hit
from clinic_rag.text import sentences

MAX_TOKENS = 384
LONGEST_SPAN = 30  # In tokens.
# A passage that retrieval scores under this share of the best one seldom holds the answer.
WORTH_READING = 0.7


class SpanReader:
    def __init__(self, *, passages: int) -> None:
        """It reads at most the best `passages` of those that it is given."""
        self._passages = passages
        self._tokenizer = load_tokenizer(model.READER_TOKENIZER, MAX_TOKENS)
        self._session = load_session(model.READER_WEIGHTS)
        self("Ready?", [Hit("Yes.", 1)])  # So that the first user in an outage does not wait for the disk.

    def __call__(self, question: str, hits: Sequence[Hit]) -> str:
        best = sorted(hits, key=lambda hit: -hit.score)[: self._passages]
        worth_it = [hit for hit in best if hit.score >= WORTH_READING * best[0].score]
        return max(self._read(question, hit.text) for hit in worth_it)[1]

    def _read(self, question: str, passage: str) -> tuple[float, str]:
        """The score of the likeliest span, and the sentence in which it starts."""
        encoded = self._tokenizer.encode(question, passage)
        inside = [position for position, text in enumerate(encoded.sequence_ids) if text == 1]
        if not inside:
            return -np.inf, passage
        starts, ends = self._session.run(None, {"ids": np.array(encoded.ids, np.int64)})[0][inside].T
        scores = [start + ends[at : at + LONGEST_SPAN].max() for at, start in enumerate(starts)]
        offset = encoded.offsets[inside[np.argmax(scores)]][0]
        return float(max(scores)), _sentence_at(passage, offset)


def _sentence_at(passage: str, offset: int) -> str:
    end = 0
    for sentence in sentences(passage):
        end = passage.index(sentence, end) + len(sentence)
        if offset < end:
            return sentence
    return passage
