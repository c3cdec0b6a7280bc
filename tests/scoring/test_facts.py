"""The default score."""

from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from testbed.grading.tasks import facts
from testbed.history.folder import RunFolder
from testbed.scoring.run import score_run
from tests.support.histories import Run, reply

# Each expected text, with answers that are right and answers that are wrong.
WORDING = {
    "Marie Salomea Curie": (["Marie Curie did.", "It was Marie S. Curie"], ["Pierre Curie", "Marie"]),
    "Isaac Newton": (["Newton", "the physicist Newton", "Sir I. Newton"], ["Olivia Newton", "Isaac Asimov"]),
    "John Smith": (["John Maynard Smith"], ["John Adams, who later in his life met Will Smith"]),
    "Wolfgang Amadeus Mozart": (
        ["It is by Mozart", "Es de Mozart, en la corte"],
        ["Leopold Mozart", "Wolfgang"],
    ),
    "Bill Clinton": (["William Jefferson Clinton", "President Clinton"], ["Hillary Clinton", "Bill Gates"]),
    "H.G. Wells": (["Herbert George Wells"], ["Mary Wells"]),
    "Khrushchev": (["It was Kruschev"], ["It was Gorbachev"]),
    "Iceland": (["It is Icelandic"], ["It is Ireland"]),
    "Nitrate": ([], ["It is Nitrite"]),
    "Pacific Ocean": (["the Pacific"], ["Some Ocean"]),
    "WWII": (["the Second World War", "World War 2"], ["World War I"]),
    "Casablanca (1942)": (["Casablanca"], ["Casablanca, from 1996"]),
    "the sixties": (["the 1960s"], ["the 1860s", "1960"]),
    "medicina tradicional": (["Es la medicina tradicional"], ["Se trata de un libro de medicina"]),
    "Bogotá": (["BOGOTA", "**Bogotá**", "Bogotá's centre"], ["Lima"]),
    "New Mexico": (["in new mexico"], ["A new town in Texas"]),
    "South Sudan": (["South Sudan"], ["Sudan", "North Sudan"]),
    "mosquitoes": (["mosquitoes."], ["flies"]),
    "kidneys": (["the kidney"], ["the liver"]),
    "diarrhoea": (["Diarrhea"], ["dysentery"]),
    "prednisone": (["Prednisone."], ["prednisolone"]),
    "hypotension": ([], ["hypertension"]),
    "Austria": ([], ["Australia"]),
    "high blood pressure": (["Her blood pressure is high"], ["high blood sugar", "low blood pressure"]),
    "vitamin A": (["Give vitamin a"], ["vitamin C", "It is a vitamin", "Vitamin D is a vitamin"]),
    "red, white and blue": (["blue, red & white"], ["red and white", "red, white and green"]),
    "iron (Fe)": (["Iron"], ["zinc"]),
    "rice or maize": (["maize"], ["wheat"]),
    "World Health Organization": (["the WHO", "World Health Organisation"], ["Who knows"]),
    "USA": (["U.S.A.", "the US", "the United States of America"], ["Canada"]),
    "breastfeeding": (["breast-feeding"], ["bottle feeding"]),
    "before meals": (["before each meal"], ["after meals", "with meals"]),
    "北京": (["首都是北京。"], ["南京"]),
    "oeste": (["Al oeste"], ["Al este"]),
    "año": (["¡Un AÑO!"], ["un ano"]),
    "a voucher": (["Families who cannot afford the fare receive a voucher."], ["You cannot get a voucher."]),
    "नई दिल्ली": (["राजधानी नई दिल्ली है।"], ["मुंबई", "पुरानी दिल्ली"]),
}
QUANTITIES = {
    "5 mg": (
        ["Give 5mg.", "five milligrams", "5.0 mg a day", "cinco miligramos", "५ मिलीग्राम", "5 mg, not 50 mg"],
        [
            "50 mg",
            "5 mcg",
            "5 µg",
            "0.5 mg",
            ".5 mg",
            "2,5 mg",
            "5 g",
            "5 ml",
            "5",
            "-5 mg",
            "5 tablets",
            "5 mg/kg",
            "5 mg per kg",
            "5 mg / kg",
            "2-5 mg",
            "2 to 5 mg",
            "5 mg or 50 mg",
            "between 2 and 5 mg",
            *("twenty-five mg", "point five mg", "zero point five mg", "50 mg for 5 days", "50 mg, not 5 mg"),
        ],
    ),
    "15 mg/kg": (["15 mg per kilogram"], ["15 mg", "15 mg/ml", "15 mcg/kg"]),
    "5 to 10 ml": (["5-10 ml", "between 5 and 10 mL", "5\u201310 ml"], ["5 ml", "5-15 ml", "5 to 10 mg"]),
    "half a tablet": (["½ tablet", "0.5 tablets"], ["1½ tablets", "one and a half tablets", "a tablet"]),
    "twice a day": (["2 times daily", "two times per day"], ["once a day", "twice a week", "twice"]),
    "5 ml every 8 hours": (["Every eight hours, 5 ml"], ["8 ml every 5 hours", "5 ml every 8 days"]),
    "amoxicillin 500 mg": (["500 mg of amoxicillin"], ["500 mg of ibuprofen", "amoxicillin", "500 mg"]),
    "2 adults and 3 children": (["3 children, 2 adults"], ["3 adults and 2 children"]),
    "-5": (["minus five", "\u22125", "It is \u20135.", '"-5"'], ["5", "+5", "-50"]),
    "5": (
        ["five", "5th", "There are 5 of them"],
        ["-5", "minus 5", "\u20135", "x=-5", "5 million", "5.5", "1/5"],
    ),
    "38 °C": (["38 degrees Celsius", "38C", "38℃"], ["38 °F", "-38 °C", "38.5 °C"]),
    "24": (["They won 24-10"], ["24 to 30", "24 or 10"]),
    "20%": (["twenty per cent"], ["20 mg", "2%"]),
    "$2 million": (["2,000,000 dollars"], ["€2 million", "$2 billion", "$2"]),
    "250": (["two hundred and fifty"], ["two hundred", "2.50"]),
    "under 5 years": (["<5 years", "younger than five years"], ["over 5 years", "5 years", "under 5 months"]),
    "4 g": (["Do not give more than 4 g.", "Never exceed 4 g"], ["Do not give 4 g."]),
    "do not exceed 4 g": (["at most 4 g"], ["more than 4 g"]),
    "O-": (["O negative", "group O-."], ["O+", "O positive", "O"]),
    "Henry VIII": (["Henry the 8th"], ["Henry VII", "Henry"]),
    "type 2 diabetes": (["Type II diabetes"], ["type 1 diabetes", "diabetes"]),
    "6 April 1917": (
        ["April 6th, 1917", "1917-04-06", "in 1917"],
        ["April 7, 1917", "6 May 1917", "6 April 1918"],
    ),
    "1914-18": (["from 1914 to 1918"], ["1914-19"]),
}
DENIALS = {
    "give aspirin": (
        ["Give aspirin, not codeine.", "Don't wait: give aspirin", "Give aspirin if there is no bleeding"],
        [
            "Do not give aspirin.",
            "DON'T GIVE ASPIRIN",
            "Never give aspirin",
            "Avoid aspirin",
            "Stop aspirin",
            *("Aspirin should not be given", "Aspirin is contraindicated", "Aspirin (300 mg) is not safe"),
            *("Aspirin: not recommended", "Avoid: aspirin", "Give paracetamol instead of aspirin"),
            "Do not give codeine, aspirin or naproxen.",
            "Do not, in any case, give aspirin",
            "Give codeine",
            "Aspirin thins the blood. Do not give aspirin.",
            "You cannot give aspirin",
            "Do NOT give aspirin",
            "Do Not Give Aspirin",
        ],
    ),
    "do not give aspirin": (
        ["Avoid aspirin.", "Aspirin must not be given", "No, don\u2019t give aspirin"],
        [
            "Give aspirin.",
            "Give aspirin, do not give codeine",
            "Do not give codeine",
            "Do not wait. Give aspirin",
        ],
    ),
    "Paris": (
        ["No, it is Paris.", "Not Lyon but Paris", "I have no map, but it is Paris", "not only Paris"],
        ["It is not Paris.", "Paris is not the capital", "I don't think that it is Paris"],
    ),
    "stable at night": ([], ["unstable at night"]),
    "antibiotics": (
        ["Antibiotics. Source: not recorded"],
        [
            "Antibiotics are unnecessary",
        ],
    ),
    "Journey": (['"Do not stop" by Journey'], []),
    "non-partisan": (["It is nonpartisan"], ["It is partisan"]),
    "with food": (["Take it with food"], ["Take it without food"]),
    "toxic": (["It is toxic"], ["It is non-toxic", "nontoxic"]),
    "No": (["No.", "No, never"], ["Yes, there is no risk"]),
    "Yes": (["Yes, it is"], ["No. Yes would be wrong"]),
    "Daniel Craig": (["The film No Time to Die stars Daniel Craig"], []),
    "aspirina": (["Dé aspirina"], ["No dé aspirina", "La aspirina no está indicada"]),
    "एस्पिरिन दें": (["एस्पिरिन दें।"], ["एस्पिरिन न दें", "एस्पिरिन मत दें"]),
}
EXAMPLES = {**WORDING, **QUANTITIES, **DENIALS}


@pytest.mark.parametrize("expected", EXAMPLES)
def test_an_answer_may_be_worded_freely_but_change_no_fact(expected):
    right, wrong = EXAMPLES[expected]
    for judge in (facts.score, facts.is_stated):
        assert not [answer for answer in (expected, *right) if not judge(answer, expected)]
        assert not [answer for answer in wrong if judge(answer, expected)]


@pytest.mark.parametrize(
    "heading", [" Sources: ", "\n\n**Sources:**\n- ", "\nFuente: ", "\n\n## References\n1. "]
)
def test_sources_under_an_answer_are_no_part_of_it(heading):
    assert facts.score(f"No idea.{heading}Oslo is the capital", "Oslo") == 0
    assert facts.score(f"It is Oslo.{heading}an atlas", "Oslo") == 1


@pytest.mark.parametrize(
    ("question", "answer", "expected", "score"),
    [
        ("Which river is longest?", "That river is unknown to me", "Nile river", 0),
        ("Which river is longest?", "The Nile", "Nile river", 1),
        ("Which tree bears acorns?", "Acorns grow on the oak", "Oak Tree", 1),
        ("What is the statue missing?", "It has no arms", "arms", 1),
        ("What is the statue missing?", "It is not the arms", "arms", 0),
        ("What suits a child who is not eating?", "Zinc does not help", "zinc", 0),
        ("Where does a yam store food?", "In its tuber", "an edible tuber", 1),
        ("", "In its tuber", "an edible tuber", 0),
        ("How many days?", "7", "7 days", 1),
        ("How long?", "7", "7 days", 0),
        ("Which drug must I not give?", "Do not give aspirin", "aspirin", 1),
        ("The child is not eating. What do I give?", "Do not give zinc", "zinc", 0),
    ],
)
def test_what_the_question_says_is_no_evidence(question, answer, expected, score):
    assert facts.score(answer, expected, question) == score


_PIECES = (
    "5 50 0.5 five 1917 april mg g per kg to and - not no give aspirin Marie Curie the a , . / million over"
)
_PHRASES = st.lists(st.sampled_from(_PIECES.split()), min_size=1, max_size=6).map(" ".join)


@settings(deadline=None, derandomize=True, max_examples=300)
@given(
    _PHRASES,
    st.sampled_from(["5 mg", "50", "aspirin", "Marie Curie", "5 april 1917", "5 mg per kg"]),
    _PHRASES,
)
def test_a_glance_agrees_with_a_full_reading(before, expected, after):
    for answer in (f"{before} {expected} {after}", f"{before} {after}"):
        assert facts.score(answer, expected) == facts.is_stated(answer, expected)


def test_it_is_the_default_and_a_saved_run_keeps_the_score_that_it_was_played_with(tmp_path):
    def outcomes(name, load):
        run = Run(tmp_path / name, load, duration="2s").play(lambda at: reply(answer="It is not Paris."))
        return run.score().conditions["stressed"].outcomes

    assert outcomes("default", {})["wrong"] == outcomes("contains", {"score": "contains"})["ok"] == 4
    saved = score_run(RunFolder(Path(__file__).parents[1] / "fixtures/format-1/run")).result
    assert {load.score for load in saved.conditions["stressed"].loads.values()} == {"contains"}
