"""Makes an MQTT message from a step and a row."""

import re
from collections.abc import Callable
from urllib.parse import unquote

from testbed.spec.urls import topic_of
from testbed.workload.messages import MessageTemplate
from testbed.workload.placeholders import Values

_LONGEST_TOPIC = 2**16 - 1


class TopicTemplate(MessageTemplate):
    def _target_of(self, url: str) -> Callable[[Values], str]:
        fill = self.placeholders.text(topic_of(url), str, unquote)

        def topic(values: Values) -> str:
            text = fill(values)
            if not 0 < len(text.encode()) <= _LONGEST_TOPIC or re.search(r"[+#\x00-\x1f]", text):
                raise ValueError(
                    f"cannot publish to {text[:80]!r}: a topic is some text with no + or # in it"
                )
            return text

        return topic
