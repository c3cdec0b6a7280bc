"""Whether the places that a load's rules look in were ever there."""

from testbed.grading.replies import Reply
from testbed.spec.load import Load


class RuleSightings:
    def __init__(self, load: Load) -> None:
        self.rules = {
            (key, index): marker
            for key, markers in (("fallback", load.fallback), ("declined", load.declined))
            for index, marker in enumerate(markers)
        }
        self.replies = 0  # With a 2xx status.
        self.has_json = False
        self.seen: set[str] = set()  # JSON paths and header names.
        self._unseen = [marker for marker in self.rules.values() if marker.json_path or marker.header]

    def add(self, reply: Reply) -> None:
        self.replies += reply.status < 300
        self.has_json = self.has_json or reply.has_json
        for marker in self._unseen:
            # A flag may be absent until it is raised. A value that is compared is usually always there.
            is_flag = marker.equals is None and marker.matches is None and (self.has_json or marker.header)
            if is_flag or reply.truncated or reply.has_place_of(marker):
                self.seen.add(marker.json_path or marker.header or "")
                self._unseen = [other for other in self._unseen if other is not marker]
