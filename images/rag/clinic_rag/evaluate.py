"""Measures the reader against the device's fallback, with no network between them."""

import argparse
import json
import os
import re
from collections import Counter
from pathlib import Path

from clinic_rag.corpus import HANDBOOK, load_corpus
from clinic_rag.device import load_fallback, load_search
from clinic_rag.reader import load_reader


def contains(answer: str, expected: str) -> bool:
    """Whole words and numbers, whatever the case and punctuation: "5 ml" is not in "2.5 ml"."""

    def words(text: str) -> str:
        return " ".join(["", *re.findall(r"\d+(?:[.,]\d+)+|\w+", text.lower()), ""])

    return words(expected) in words(answer)


def load_questions(path: Path) -> list[tuple[str, list[str]]]:
    """Each question with its accepted answers, from SQuAD (.json) or JSON Lines."""
    content = path.read_text(encoding="utf-8")
    if path.suffix == ".json":
        return [
            (row["question"], [answer["text"] for answer in row["answers"]])
            for article in json.loads(content)["data"]
            for paragraph in article["paragraphs"]
            for row in paragraph["qas"]
        ]
    return [(row["input"], [row["expected"]]) for row in map(json.loads, content.splitlines())]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("questions", type=Path)
    parser.add_argument("--corpus", type=Path, default=HANDBOOK)
    arguments = parser.parse_args()
    questions = load_questions(arguments.questions)
    passages, environment = load_corpus(arguments.corpus), {"MODELS": "real", **os.environ}
    search, fallback = load_search(passages, environment), load_fallback(passages, environment)
    reader = load_reader(environment)
    right: Counter[str] = Counter()
    for question, accepted in questions:
        hits = search(question)
        answers = {
            "retrieved": " ".join(hit.text for hit in hits),
            "reader": reader(question, hits) if hits else "",
            "fallback": fallback(question, hits) if hits else "",
        }
        for stage, answer in answers.items():
            right[stage] += any(contains(answer, expected) for expected in accepted)
    for stage, count in right.items():
        print(f"{stage:10}{count}/{len(questions)}  {count / len(questions):.1%}")


if __name__ == "__main__":
    main()
