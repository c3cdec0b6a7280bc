import json
from pathlib import Path

import pytest
from clinic_rag.corpus import HANDBOOK, Passage, load_corpus
from clinic_rag.retrieval import Index
from clinic_rag.text import sentences


def test_a_rare_term_outranks_a_common_one() -> None:
    texts = ["The clinic opens. The clinic closes.", "The generator hums.", "A clinic bell.", "Rain."]
    index = Index([Passage("", text) for text in texts])
    assert [hit.text for hit in index.search("clinic generators")] == [texts[1], texts[0], texts[2]]
    assert index.search("Where is the zebra?") == []


def test_the_fallback_answers_with_one_sentence() -> None:
    index, question = Index(load_corpus(HANDBOOK)), "Who starts the generator at night?"
    answer = index.extract(question, index.search(question))
    assert answer == "At night, the watchman is responsible for starting it."


def test_sentences_survive_initials_titles_and_decimals() -> None:
    expected = ["Dr. Banda met J. Phiri.", 'She said "take 2.5 litres."', "Did he?"]
    assert sentences(" ".join(expected)) == expected


def test_every_expected_answer_is_in_the_handbook() -> None:
    rows = [json.loads(line) for line in (HANDBOOK.parents[1] / "questions.jsonl").read_text().splitlines()]
    text = " ".join(passage.text for passage in load_corpus(HANDBOOK))
    assert len({row["input"] for row in rows}) == len(rows) >= 48
    assert [row for row in rows if row["expected"] not in text] == []


def test_reads_a_squad_file(tmp_path: Path) -> None:
    path = tmp_path / "squad.json"
    path.write_text(json.dumps({"data": [{"title": "Lake_Malawi", "paragraphs": [{"context": "Deep."}]}]}))
    assert load_corpus(path) == [Passage("Lake Malawi", "Deep.")]


@pytest.mark.parametrize(("content", "message"), [("[]", "not in SQuAD"), ('{"data": []}', "no passages")])
def test_refuses_an_unusable_corpus(tmp_path: Path, content: str, message: str) -> None:
    path = tmp_path / "corpus.json"
    path.write_text(content)
    with pytest.raises(ValueError, match=message):
        load_corpus(path)
