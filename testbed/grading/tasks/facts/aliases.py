"""Other words for the same thing, and the words around a name that are no part of it."""

import re

from testbed.grading.tasks.facts.vocabulary import by_first, word_set, word_sets

SYNONYMS = by_first("""
    saint st, mount mt, limited ltd, company co, bc bce, versus vs, television tv, okay ok, yes si हां,
    boulevard blvd, avenue ave, road rd, united utd, brothers bros, gray grey, aluminium aluminum,
    mathematics maths math, bicycle bike bicycles bikes, airplane aeroplane, telephone phone,
    hippopotamus hippo hippos, rhinoceros rhino rhinos, chimpanzee chimp chimps, influenza flu,
    oral orally, intravenous intravenously, intramuscular intramuscularly,
    child children, man men, woman women, tooth teeth, mouse mice, louse lice, goose geese, ox oxen,
    wolf wolves, leaf leaves, knife knives, calf calves, wife wives, elf elves, dwarf dwarves,
    cactus cacti, fungus fungi, nucleus nuclei, bacteria bacterium, mitochondria mitochondrion,
    give given gave, take taken took, make maker makers making made, keep keeper keepers keeping,
    plus positive positivo, minus negative negativo,
    france french, spain spanish, italy italian, germany german, greece greek, portugal portuguese,
    netherlands holland dutch, belgium belgian, switzerland swiss, denmark danish, norway norwegian,
    sweden swedish, finland finnish, iceland icelandic, poland polish, hungary hungarian, turkey turkish,
    ireland irish, scotland scottish, wales welsh, britain british, russia russian, austria austrian,
    china chinese, japan japanese, india indian, egypt egyptian, canada canadian, mexico mexican,
    brazil brazilian, argentina argentine argentinian, australia australian
""")

# Names of several words. Each is rewritten to one form before a text is read.
_PHRASES = {
    r"United States(?: of America)?|UNITED STATES(?: OF AMERICA)?|U\.?S\.?A\b\.?|U\.S\.|US": "United States",
    r"(?i:first world war|ww ?(?:i|1))": "World War 1",
    r"(?i:second world war|ww ?(?:ii|2))": "World War 2",
}
_PHRASE = re.compile(r"\b(?=[UuFfSsWw])(?:" + "|".join(f"({each})" for each in _PHRASES) + r")(?![\w$])")
_USUAL = list(_PHRASES.values())


def with_usual_names(text: str) -> str:
    return _PHRASE.sub(lambda match: _USUAL[(match.lastindex or 1) - 1], text)


def has_other_names(text: str) -> bool:
    return _PHRASE.search(text) is not None or "world war" in text.lower()


NICKNAMES = word_sets("""
    william bill billy will, robert bob bobby rob robbie, james jim jimmy, richard dick rick ricky,
    john jack johnny jon, edward ed eddie ted teddy, theodore ted teddy, charles charlie chuck,
    michael mike mick mickey, thomas tom tommy, anthony tony, joseph joe joey, david dave davy,
    henry harry hank, andrew andy, stephen steven steve, nicholas nick, frederick fred freddie,
    francis frank, lawrence laurence larry, gerald gerry jerry, daniel danny, ronald ronnie,
    margaret maggie peggy, elizabeth liz betty beth, katherine catherine kathryn kate katie cathy
""")
# "President Lincoln" gives him no other first name.
RANKS = word_set("""
    king queen prince princess emperor empress tsar czar pope president senator minister chancellor governor
    general admiral captain colonel major lieutenant sergeant inspector detective
    saint st duke earl count baron
""")
# That an answer names a river is no sign that it names the right one.
KINDS = word_set("""
    river lake sea ocean mount mt mountain mountains island islands isle bay gulf strait desert valley falls
    city county state states street road square bridge park palace castle university college school
    army battle war treaty
""")
