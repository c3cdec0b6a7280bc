"""Whether the places that a load's rules and its `answer` look in were ever there."""

from testbed.grading.replies import Reply
from testbed.spec.load import Load


class RuleSightings:
    def __init__(self, load: Load) -> None:
        self.rules = {
            (key, index): rule
            for key, rules in (("fallback", load.fallback), ("declined", load.declined))
            for index, rule in enumerate(rules)
        }
        self.replies = 0  # With a 2xx status.
        self.has_json = False
        self.seen: set[str] = set()  # JSON paths and header names.
        self._unseen = [rule for rule in self.rules.values() if rule.json_path or rule.header]
        self.answer_path = load.answer
        self.has_answer = load.answer is None
        self.is_answered_elsewhere = False  # A reply with nothing at that path held what was expected.
        self.fields: list[str] = []  # Of the first such reply.

    def add_answer(self, reply: Reply, expected: list[str]) -> None:
        """Of a reply with a 2xx status."""
        self.has_answer = self.has_answer or reply.truncated or bool(reply.find(self.answer_path or "$"))
        if not self.has_answer:
            self.fields = self.fields or reply.fields
            self.is_answered_elsewhere |= any(text and reply.holds(text) for text in expected)

    def add(self, reply: Reply) -> None:
        self.replies += reply.status < 300
        self.has_json = self.has_json or reply.has_json
        for rule in self._unseen:
            # A flag may be absent until it is raised. A value that is compared is usually always there.
            is_flag = rule.equals is None and rule.matches is None and (self.has_json or rule.header)
            if is_flag or reply.truncated or reply.has_place_of(rule):
                self.seen.add(rule.json_path or rule.header or "")
                self._unseen = [other for other in self._unseen if other is not rule]
