import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from testbed.grading.tasks import TASKS


@pytest.mark.parametrize(
    ("answer", "expected", "score"),
    [
        ("Give 5 ml.", "5 ml", 1),
        ("Give 5ML", "5 ml", 1),
        ("Give 5.0 ml", "5 ml", 1),
        ("Give 25 ml", "5 ml", 0),
        ("Give 2.5 ml", "5 ml", 0),
        ("Give .5 ml", "5 ml", 0),
        ("Give 1/2 ml", "2 ml", 0),
        ("Dé 2,5 ml", "5 ml", 0),
        ("Dé 2,5 ml", "2.5 ml", 1),
        ("2\u00b75 ml", "5 ml", 0),
        ("2\u00b75 ml", "2.5 ml", 1),
        ("\u0662\u066b\u0665 ml", "5 ml", 0),
        ("\u0661\u066c\u0665\u0660\u0660 mg", "1500 mg", 1),
        ("1'500 mg", "500 mg", 0),
        ("1\u202f500 mg", "500 mg", 0),
        ("1\u202f500 mg", "1,500 mg", 1),
        ("group O+.", "O-", 0),
        ("group o\u2212.", "O-", 1),
        ("aged > 5 years", "<5 years", 0),
        ("aged >= 5 years", "\u22655 years", 1),
        ("dose -> 5 ml", "dose 5 ml", 1),
        ("pre- and post-natal", "pre and post natal", 1),
        ("1.000 dosis", "1", 0),
        ("1,00,000 doses", "100000", 1),
        ("keep at -20 degrees", "20 degrees", 0),
        ("keep at 2-8 degrees", "8 degrees", 1),
        ("Parisian", "Paris", 0),
        ("vitamin C", "vitamin A", 0),
        ("Denver Broncos", "the Denver Broncos", 1),
        ("¡Un an\u0303o!", "AÑO", 1),
        ("un ano", "año", 0),
        ("राजधानी दिल्ली है।", "दिल्ली", 1),
        ("काम", "कम", 0),
        ("किताबें", "किताब", 0),
        ("५ मिली", "5 मिली", 1),
        ("पाँच", "पांच", 1),
        ("首都是北京。", "北京", 1),
        ("anything", "?", 0),
    ],
)
def test_contains_takes_whole_words_and_numbers(answer, expected, score):
    assert TASKS["contains"].score(answer, expected) == score


def test_exact_allows_no_other_word():
    assert TASKS["exact"].score("¿La Habana?", "habana") == 1
    assert TASKS["exact"].score("It is Paris", "Paris") == 0


@pytest.mark.parametrize(("answer", "expected"), [("O-", "O+"), ("AB-", "AB"), (">5", "<5"), ("<5", "<=5")])
def test_exact_minds_signs(answer, expected):
    assert TASKS["exact"].score(answer, expected) == 0


def test_f1_counts_shared_words():
    assert TASKS["f1"].score("red red chart", "yellow chart") == pytest.approx(0.4)
    assert TASKS["f1"].score("नई दिल्ली।", "दिल्ली") == pytest.approx(2 / 3)


@settings(deadline=None)  # The first example imports the libraries.
@given(st.text(), st.text())
def test_scores_lie_between_0_and_1_and_a_text_matches_itself(answer, expected):
    for task in TASKS.values():
        if task.is_error_rate:
            assert task.score(answer, expected) >= task.score(expected, expected) == 0
        else:
            assert 0 <= task.score(answer, expected) <= task.score(expected, expected) == 1


@pytest.mark.parametrize(
    ("task", "answer", "expected", "score"),
    [
        ("wer", "Mr. Hale, you don’t mean that!", "MISTER HALE YOU DON'T MEAN THAT", 0),
        ("wer", "cat sat", "the cat sat down", 0.5),
        ("wer", "well go", "we'll go", 0.5),
        ("wer", "¿Cuántos años tiene?", "cua\u0301ntos an\u0303os tiene", 0),
        ("wer", "cuántos anos tiene", "cuántos años tiene", 1 / 3),
        ("wer", "मुझे ५ दिन से बुख़ार है।", "मुझे 5 दिन से बुखार है", 0),
        ("wer", "मुझे दान दो", "मुझे दिन दो", 1 / 3),
        ("wer", "a b c", "x", 3),
        ("cer", "दान", "दिन", 1 / 3),
        ("cer", "Ab, d.", "ab cd", 0.2),
        ("cer", "我要水", "我要茶。", 1 / 3),
        ("bleu", "El agua está fría.", "el agua está fría", 1),
        ("bleu", "a b c d", "a b c d e f g h", 0.36788),
        ("chrf", "xyz", "abc", 0),
        ("chrf", "ab", "ac", 0.25),
        ("label", "annual crop", "AnnualCrop", 1),
        ("label", "Sea-lake.", "sea_lake", 1),
        ("label", "3.0", "03", 1),
        ("label", "A-", "A+", 0),
        ("label", "A-", "A", 0),
        ("label", "1-2", "12", 0),
        ("label", "tiger cat", "cat", 0),
    ],
)
def test_transcripts_translations_and_labels(task, answer, expected, score):
    assert TASKS[task].score(answer, expected) == pytest.approx(score, abs=1e-5)
