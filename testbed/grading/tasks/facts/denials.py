"""Marks the terms that a text denies, as "aspirin" in "do not give aspirin"."""

from collections.abc import Collection, Iterator

from testbed.grading.tasks.facts import vocabulary as known
from testbed.grading.tasks.facts.terms import Term, beside

_LONGEST_REACH = 20  # Terms.
_LONGEST_ITEM = 3
_ANYTHING = "*"
_MODALS_AND_SPEAKERS = known.word_set("should must can i we")


def mark_denials(terms: list[Term], asked: Collection[str] = ()) -> None:
    """`asked` is what the question denies. An answer may repeat that, or name a title, and deny nothing."""
    for position in _denials(terms):
        term = terms[position]
        term.is_glue = True
        following = list(_what_follows(terms, position))
        first = next((each for each in following if not each.is_glue), None)
        if first and first.bound == ">" and first.unit:  # "Do not give more than 4 g" allows 4 g.
            first.bound = "≤"
            continue
        before = _word_beside(terms, position, -1)
        is_in_title = term.is_capital and not term.is_shouted and before not in ("", "do", "should", "must")
        is_sure = not (
            is_in_title or _name(terms, position) in asked or _only_describes(terms, position, asked)
        )
        for denied in (*_subject(terms, position), *following):
            if term.is_quoted and not denied.is_quoted:
                continue
            denied.is_denied = True if is_sure else denied.is_denied or None


def denied_by(terms: list[Term]) -> frozenset[str]:
    """What a question denies, and a mark if it asks what is not so."""
    names = {_name(terms, position) for position in _denials(terms)}
    start = max((place + 1 for place, term in enumerate(terms[:-1]) if term.pause == "."), default=0)
    if any(
        term.word in known.DENIALS or term.word in known.LACKS
        for term in terms[start:]
        if not term.is_capital
    ):
        names.add(_ANYTHING)
    return frozenset(names)


def _only_describes(terms: list[Term], position: int, asked: Collection[str]) -> bool:
    """As in "a promoter who is not a member", or "it has no arms" when asked what is missing."""
    before = [term.word for term in terms[max(0, position - 2) : position]]
    after = [term.word for term in terms[position + 1 : position + 4]]
    is_advice = terms[position].word in known.FORBIDDING or not known.VERDICTS.isdisjoint(after)
    has_modal = not _MODALS_AND_SPEAKERS.isdisjoint(before) and before != ["who", "can"]
    if is_advice or not before or has_modal:
        return False
    if before[0] in ("who", "which") or before[-1] == "que":
        return not known.OPINIONS.intersection(term.word for term in terms[:position])
    return _ANYTHING in asked and before[-1] in ("does", "did", "has", "have", "had")


def _word_beside(terms: list[Term], position: int, step: int) -> str:
    return other.word if (other := beside(terms, position, step)) else ""


def _denials(terms: list[Term]) -> Iterator[int]:
    for position, term in enumerate(terms):
        if term.word in known.DENIALS:
            after = _word_beside(terms, position, 1)
            is_reply = term.word in ("no", "none") and not after
            if term.word == "lack" and after == "of":  # "A lack of iron" names iron.
                continue
            is_bare = term.word in ("instead", "rather") and after not in ("of", "than")
            if not (is_reply or is_bare or after in known.NOT_DENIED):
                yield position


def _name(terms: list[Term], position: int) -> str:
    """What tells one denial from another: the word after it, unless it is a verb itself."""
    if terms[position].word in known.FORBIDDING:
        return terms[position].key
    following = terms[position + 1 : position + 3]
    return next((term.key for term in following if term.word not in ("be", "a", "the")), "")


def _subject(terms: list[Term], position: int) -> Iterator[Term]:
    """As in "aspirin is not safe", but not "paracetamol, not aspirin"."""
    word = terms[position].word
    before, after = _word_beside(terms, position, -1), _word_beside(terms, position, 1)
    has_verb = before in known.AUXILIARIES or after in known.PREDICATES
    if word not in known.LATE_DENIALS and not (has_verb and word in known.DENIALS_OF_VERBS):
        return
    # With a comma before its verb, the subject lies beyond an aside: "aspirin (300 mg) is not".
    verb = position - (before in known.AUXILIARIES)
    passes_commas = bool(verb and terms[verb - 1].pause) and (
        before in known.COPULAS or after in known.PREDICATES
    )
    reach = _LONGEST_ITEM if word == "बिना" else _LONGEST_REACH  # "Without" takes a noun, not a clause.
    for term in reversed(terms[max(0, position - reach) : position]):
        if term.pause == "." or (term.pause and not passes_commas):
            break
        if term.word in known.CLAUSE_OPENERS or term.word in ("that", "que") or term.key in known.REPLIES:
            break
        yield term


def _what_follows(terms: list[Term], position: int) -> Iterator[Term]:
    last = terms[position]
    if last.word in known.LATE_DENIALS and _word_beside(terms, position, -1):
        return
    after = _word_beside(terms, position, 1)
    is_order = (
        last.word in known.FORBIDDING or last.word == "never" or _word_beside(terms, position, -1) == "do"
    )
    takes_sentence = is_order and last.pause == ","  # As in "avoid: aspirin".
    has_object = False
    for place in range(
        position + 1, min(len(terms), position + (2 if last.word == "non" else _LONGEST_REACH))
    ):
        term = terms[place]
        is_new_verb = term.word in known.COPULAS and place > position + 1 and terms[position].word != "none"
        opens_clause = term.word in known.CLAUSE_OPENERS or is_new_verb
        if last.pause == "." or term.word in known.CONTRASTS:
            break
        if last.pause and not takes_sentence and not (is_order and not has_object):
            if not (has_object and _continues_list(terms, place)):
                break
        elif opens_clause and after not in known.OPINIONS and not _continues_list(terms, place):
            break
        has_object |= not term.is_glue
        yield (last := term)


def _continues_list(terms: list[Term], start: int) -> bool:
    """Whether the rest of the sentence is a few short items, as in ", ibuprofen or naproxen"."""
    if terms[start].word in known.AND and terms[start].word != "and" and terms[start - 1].pause:
        return False  # Only English puts a comma before a list's last "and".
    length, is_joined = 0, False
    for term in terms[start : start + _LONGEST_REACH]:
        if term.word in known.AND or term.word in known.OR or term.word in ("nor", "ni"):
            length, is_joined = 0, True
        elif term.is_glue or length == _LONGEST_ITEM:
            return is_joined and length == 1 and term.word in ("to", "in", "for", "a", "en")
        else:
            length += 1
        if term.pause == "." or (term.pause and is_joined):
            break
        length *= not term.pause
    return is_joined
