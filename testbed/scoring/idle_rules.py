"""Says when a rule or an `answer` path had no chance to match, since its 0% would pass for a result."""

from collections.abc import Iterator, Sequence

from testbed.scoring.recording import Recording
from testbed.scoring.remark import Remark
from testbed.scoring.rule_sightings import RuleSightings
from testbed.spec.rules import Rule

_KIND, _NO_ANSWER = "rule_cannot_match", "answer_unseen"
_READ_THE_MARK = ("fallback_rate", "time_to_fallback", "recovery_time", "silent_failure_rate")


def idle_rules(recordings: Sequence[Recording]) -> Iterator[tuple[bool, Remark]]:
    """Each with whether it is a doubt. Over all conditions, as a mark may show only under stress."""
    for name in dict.fromkeys(load.name for r in recordings for load in r.condition.loads):
        played = [r for r in recordings if name in r.requests.sightings]
        sightings = [r.requests.sightings[name] for r in played]
        yield from _idle_answer(name, played, sightings)
        for key, index in dict.fromkeys((key, i) for s in sightings for key, i in s.rules):
            rule = next(s.rules[key, index] for s in sightings if (key, index) in s.rules)
            why, is_certain = _why_idle(key, rule, sightings)
            if not why:
                continue
            text = f"the `{key}` rule of {name} {why}"
            yield False, Remark(kind=_KIND if is_certain else "rule_unseen", text=text)
            # Beside a rule that works, it may be meant for replies that never came.
            is_blind = (
                key == "fallback" and is_certain and not any(r.requests.table["marked"].any() for r in played)
            )
            for condition in (r.condition for r in played if is_blind):
                for gate in (gate for gate in condition.gates if gate.metric in _READ_THE_MARK):
                    doubt = f"`{gate.text}` rests on a `fallback` rule that cannot match"
                    yield True, Remark(kind=_KIND, text=doubt, condition=condition.name, gate=gate.text)


def _idle_answer(
    load: str, played: list[Recording], sightings: list[RuleSightings]
) -> Iterator[tuple[bool, Remark]]:
    """A doubt only if the answers were seen elsewhere, as a broken system may never give one."""
    if not any(s.replies for s in sightings) or any(s.has_answer for s in sightings):
        return
    text = (
        f"no reply to {load} had anything at {sightings[0].answer_path}, its `answer`, so all count as wrong"
    )
    if fields := [name for s in sightings for name in s.fields if name.isidentifier() and len(name) < 30]:
        text += f"; they have {', '.join(list(dict.fromkeys(fields))[:6])}"
    text += ". Correct it with `testbed score RUN --set load.answer=PATH`"
    if any(s.is_answered_elsewhere for s in sightings):
        yield from ((True, Remark(kind=_NO_ANSWER, text=text, condition=r.condition.name)) for r in played)
    else:
        yield False, Remark(kind=_NO_ANSWER, text=text)


def _why_idle(key: str, rule: Rule, sightings: list[RuleSightings]) -> tuple[str, bool]:
    """Empty if it is not. Also says whether that is certain."""
    if key == "fallback" and rule.status and not any(200 <= status < 300 for status in rule.status):
        return "on the status can never match: only a 2xx reply is a fallback; see `declined`", True
    place = rule.json_path or rule.header
    if place is None or not any(s.replies for s in sightings) or any(place in s.seen for s in sightings):
        return "", False
    if rule.json_path and not any(s.has_json for s in sightings):
        return f"on {place} can never match: no reply was recorded as JSON; `body` looks in text", True
    return f"never matched, as no reply had {place} at all: check its spelling", False
