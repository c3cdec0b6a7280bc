"""BM25 search, and the answer that can be given with no model."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from clinic_rag.corpus import Passage
from clinic_rag.text import sentences, terms

TOP_PASSAGES = 4
_K1, _B = 1.2, 0.75  # BM25's customary constants


@dataclass(frozen=True)
class Hit:
    text: str
    score: float


Search = Callable[[str], list[Hit]]
Read = Callable[[str, Sequence[Hit]], str]  # Picks the sentence that answers a question.


class Index:
    def __init__(self, passages: Sequence[Passage]) -> None:
        self._passages = passages
        documents = [Counter(terms(f"{passage.title} {passage.text}")) for passage in passages]
        mean_length = sum(document.total() for document in documents) / len(documents) or 1
        self._postings: dict[str, list[tuple[int, float]]] = defaultdict(list)
        for position, document in enumerate(documents):
            damping = _K1 * (1 - _B + _B * document.total() / mean_length)
            for term, count in document.items():
                self._postings[term].append((position, count * (_K1 + 1) / (count + damping)))

    def search(self, question: str, limit: int = TOP_PASSAGES) -> list[Hit]:
        """The best passages first. One that shares no term with the question is never returned."""
        scores = self.scores(question)
        best = sorted(scores, key=lambda position: (-scores[position], position))[:limit]
        return [Hit(self._passages[position].text, scores[position]) for position in best]

    def scores(self, question: str) -> dict[int, float]:
        """By each passage's position, for those that share a term with the question."""
        scores: dict[int, float] = defaultdict(float)
        for term, rarity in self._rarities(question).items():
            for position, weight in self._postings.get(term, ()):
                scores[position] += rarity * weight
        return scores

    def extract(self, question: str, hits: Sequence[Hit]) -> str:
        """The sentence that shares the rarest terms with the question, helped by its passage's score."""
        rarities = self._rarities(question)
        scored = [
            (hit.score + math.fsum(rarities.get(term, 0) for term in set(terms(sentence))), sentence)
            for hit in hits
            for sentence in sentences(hit.text)
        ]
        return max(scored, key=lambda pair: pair[0], default=(0, ""))[1]

    def _rarities(self, question: str) -> dict[str, float]:
        matches = {term: len(self._postings.get(term, ())) for term in terms(question)}
        total = len(self._passages)
        return {term: math.log(1 + (total - count + 0.5) / (count + 0.5)) for term, count in matches.items()}
