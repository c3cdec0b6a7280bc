"""Replaces secrets in plans, events and files, and leaves what scoring reads of a reply as it was."""

import json
import re
import string
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import Any, Self, TypeVar
from urllib.parse import quote, quote_plus

from pydantic import BaseModel

from testbed.grading.replies import Reply, acceptable_answers
from testbed.grading.tasks import TASKS
from testbed.grading.tasks.words import words
from testbed.hiding.finding import names_a_secret, secrets_in
from testbed.history.events import RemarkEvent
from testbed.history.requests import RequestEvent
from testbed.plan import Condition, Plan
from testbed.spec.load import Load
from testbed.spec.requests import PLACEHOLDER

M = TypeVar("M", bound=BaseModel)

HIDDEN = "(hidden)"
_WITHHELD = ("environment", "headers", "args", "files")  # A saved plan loses every value of these.
_BODIES = ("json", "form", "audio")
_URLS = ("url", "http", "external")
_SENT = (*_WITHHELD, *_BODIES, *_URLS, "body", "command", "entrypoint", "test")
# These may repeat a secret. Any other key is a name, or a rule that scoring needs as it was.
_PROSE = ("card", "model", "reply", "notes", "turns", "user", "working_dir")
_RULES = ("fallback", "declined", "poll", "save", "columns", "stream")
_KEYED_BY_NAME = ("services", "sites", "links", "conditions")
_ORIGIN = re.compile(r"(\w+://)([^/?]*@)?([^/?]*)")

_IN_A_REPLY = ("body", "headers", "error", "events", "raw", "transcripts", "steps", "redirects")
_RECORDED_TEXT = (*_IN_A_REPLY, "line", "detail", "fields", "url", "problem", "routes")
_SPELLINGS: tuple[Callable[[str], str], ...] = (
    quote_plus,
    lambda text: quote(text, ""),
    lambda text: json.dumps(text)[1:-1],
    lambda text: json.dumps(text, ensure_ascii=False)[1:-1],
    lambda text: json.dumps(text)[1:-1].replace("/", r"\/"),
    str,
)
_STANDS_ALONE = 12  # A shorter value is replaced only as a whole word, which may follow an escape.
_WHOLE_WORD = r"(?:(?<![^\W_])|(?<=\\[nrt])|(?<=%\w\w)){}(?![^\W_])"
_SHORTEST_SAVED = 8
_RUN = re.compile(r"\d+|[^\W\d_]+")  # Scores compare runs of digits and runs of letters.
_SCORES_OF_WORDS = ("facts", "contains", "exact", "label", "f1", "wer", "bleu")


class Secrets:
    def __init__(self, stand_ins: Mapping[str, str], public: Collection[str] = ()) -> None:
        """`public` values are hidden only in a plan."""
        self._stand_ins = {
            # Digits may stand in JSON as a number, which must stay one.
            secret: "9" * len(secret) if secret.isdigit() else name
            for secret, name in stand_ins.items()
        }
        self._names = dict(stand_ins)
        self._spellings = {spell(s).lower(): (s, spell) for s in stand_ins for spell in _SPELLINGS}
        private = [spelling for spelling, (secret, _) in self._spellings.items() if secret not in public]
        self._in_plans, self._in_text = _any_of(self._spellings), _any_of(private)
        self._in_binary = _any_of(private, as_words=False)

    @classmethod
    def of_plan(cls, plan: Plan) -> Self:
        found = list(secrets_in(plan.variables, by_look=True))  # First, since their names say the most.

        def look(key: str, value: Any) -> None:
            if key in _SENT:
                found.extend(secrets_in(value, by_look=key in _WITHHELD))

        shown = json.dumps(_rewritten(plan.model_dump(mode="json"), look), ensure_ascii=False)
        stand_ins = {secret: "${" + re.sub(r"\W", "_", name) + "}" for secret, name in reversed(found)}
        # What a saved plan shows in any case, such as a service's name, is no secret.
        return cls(stand_ins, [secret for secret in stand_ins if _any_of([secret]).search(shown)])

    @classmethod
    def of_setup(cls, saved: Mapping[str, object]) -> Self:
        """What `setup` saved, should a server say it back."""
        texts = {name: value for name, value in saved.items() if isinstance(value, str)}
        return cls({text: f"[{name}]" for name, text in texts.items() if len(text) >= _SHORTEST_SAVED})

    def hide(self, model: M) -> M:
        """A plan, or a part of one."""
        return type(model).model_validate(_rewritten(model.model_dump(mode="json"), self._hide_in_plan))

    def _hide_in_plan(self, key: str, value: Any) -> Any:
        if key in _WITHHELD and isinstance(value, dict):
            return dict.fromkeys(value, HIDDEN)
        if key in _URLS and isinstance(value, str):  # Its host must remain one.
            origin = _ORIGIN.match(value)
            rest = self._replace(value[origin.end() :], self._in_plans) if origin else ""
            return origin[1] + origin[3] + rest if origin else value
        return self._replace(_without_named_secrets(value) if key in _BODIES else value, self._in_plans)

    def hide_in_text(self, text: str) -> str:
        return str(self._replace(text, self._in_text))

    def hide_in_bytes(self, content: bytes) -> bytes:
        """A file's content. A binary one, such as a database, keeps its length and so its offsets."""
        text = content.decode(errors="surrogateescape")
        if re.search("[\0\udc80-\udcff]", text):
            text = self._in_binary.sub(lambda match: "*" * len(match[0].encode()), text)
        else:
            text = self.hide_in_text(text)
        return text.encode(errors="surrogateescape")

    def hide_in_event(self, event: Any) -> Any:
        """Any but a request, which `hide_in_history` takes."""
        return event | self._replace({k: event[k] for k in _RECORDED_TEXT if k in event}, self._in_text)

    def hide_in_history(self, events: Iterable[Any], condition: Condition) -> Iterator[Any]:
        """Adds a doubt where a reply cannot be both hidden and judged as it was."""
        loads = {load.name: load for load in condition.loads}
        t, doubted = 0.0, set()
        for event in events:
            t = event.get("t", t)
            if event["type"] != "request":
                yield self.hide_in_event(event)
                continue
            load = loads[event["load"]]
            hidden, is_faithful = self.hide_in_reply(event, load, acceptable_answers(event))
            fields = event["fields"]
            expected = {"expected": fields["expected"]} if "expected" in fields else {}
            row = self._replace(fields, self._in_text) | expected
            yield hidden | {"fields": row}
            is_faithful &= row == fields or load.score in TASKS  # The user's own scorer may read the row.
            if not is_faithful and event["at"] >= 0 and (names := self._names_in(event)) not in doubted:
                doubted.add(names)
                detail = (
                    f"hiding the value of {names} may have changed how a reply is judged; "
                    "if it is no secret, write the value itself in a rule's `equals`, which keeps it"
                )
                yield RemarkEvent(type="doubt", t=t, kind="secret_in_reply", detail=detail)

    def hide_in_reply(self, event: RequestEvent, load: Load, spared: Iterable[str]) -> tuple[Any, bool]:
        """Also says whether it is sure to be judged as the real one is. What `spared` holds is left.

        Where a rule or a score reads a secret, its name would alter the words that they see. So there it
        is masked instead: it keeps its shape, and the words that they look for.
        """
        said = {key: value for key, value in event.items() if key in _IN_A_REPLY}
        named = self._replace(said, self._in_text, spared=(spared := "\n".join(spared)))
        if named == said:
            return event, True
        hidden: Any = {**event, **named}
        real, expected = Reply(event), acceptable_answers(event)
        is_graded = 200 <= real.status < 300 and (bool(expected) or load.against == "reference")
        rules = [*load.fallback, *load.declined]

        def same_marks(reply: Reply) -> bool:
            return all(real.carries([rule]) == reply.carries([rule]) for rule in rules)

        def same_answer(reply: Reply) -> bool:
            return not is_graded or real.answer(load.answer) == reply.answer(load.answer)

        if same_marks(reply := Reply(hidden)) and same_answer(reply):
            return hidden, True
        tests = [str(test) for m in rules for test in (m.body, m.matches, m.equals) if test is not None]
        sought = set(_RUN.findall(" ".join([*expected, *tests]).casefold()))
        hidden |= self._replace(said, self._in_text, lambda secret: _masked(secret, sought), spared)
        reply = Reply(hidden)
        return hidden, same_marks(reply) and (load.score in _SCORES_OF_WORDS or same_answer(reply))

    def _replace(
        self, data: Any, pattern: re.Pattern[str], mask: Callable[[str], str] | None = None, spared: str = ""
    ) -> Any:
        def stand_in(match: re.Match[str]) -> str:
            secret, spell = self._spellings.get(match[0].lower(), (match[0], str))
            if secret in spared:
                return match[0]
            return spell(mask(secret)) if mask else self._stand_ins.get(secret, HIDDEN)

        if isinstance(data, str):
            return pattern.sub(stand_in, data)
        if isinstance(data, dict):
            return {key: self._replace(value, pattern, mask, spared) for key, value in data.items()}
        if isinstance(data, list):
            return [self._replace(item, pattern, mask, spared) for item in data]
        is_secret_number = type(data) is int and pattern.fullmatch(str(data))
        return int(self._stand_ins.get(str(data), data)) if is_secret_number else data

    def _names_in(self, event: RequestEvent) -> str:
        texts = [event.get("body", ""), *event.get("headers", {}).values(), *event["fields"].values()]
        found = self._in_text.findall("\n".join(map(str, texts)))
        secrets = {self._spellings[text.lower()][0] for text in found if text.lower() in self._spellings}
        return " or ".join(sorted({self._names[secret].strip("${}") for secret in secrets}))


def _any_of(texts: Iterable[str], *, as_words: bool = True) -> re.Pattern[str]:
    patterns = [
        _WHOLE_WORD.format(re.escape(text)) if as_words and len(text) < _STANDS_ALONE else re.escape(text)
        for text in sorted(texts, key=len, reverse=True)
    ]
    return re.compile("|".join(patterns) or r"\A(?!)", re.IGNORECASE)


def _masked(secret: str, sought: Collection[str]) -> str:
    """`sk-4821` becomes `xx-9999`. No word that is `sought` goes, and none appears."""

    def mask(match: re.Match[str]) -> str:
        run = match[0]
        if run.casefold() in sought or len(words(f"{run} x")) == 1:  # Scores skip an article.
            return run
        fillers = reversed(string.digits) if run.isdigit() else "xzqjw"
        return next((f * len(run) for f in fillers if f * len(run) not in sought), "x" * len(run))

    return _RUN.sub(mask, secret)


def _rewritten(data: Any, rewrite: Callable[[str, Any], Any]) -> Any:
    """A plan's data, with each value that may hold a secret passed through `rewrite`."""
    if isinstance(data, list):
        return [_rewritten(item, rewrite) for item in data]
    if not isinstance(data, dict):
        return data

    def value_of(key: str, value: Any) -> Any:
        if key in _KEYED_BY_NAME and isinstance(value, dict):
            return {name: _rewritten(item, rewrite) for name, item in value.items()}
        if key in _SENT or key in _PROSE or (key == "name" and "conditions" in data):
            return rewrite(key, value)
        return value if key in _RULES else _rewritten(value, rewrite)

    return {key: value_of(key, value) for key, value in data.items()}


def _without_named_secrets(data: Any, name: str = "") -> Any:
    """By its place, since a value may be too short to be found by its text."""
    if isinstance(data, dict):
        return {key: _without_named_secrets(value, key) for key, value in data.items()}
    if isinstance(data, list):
        return [_without_named_secrets(item, name) for item in data]
    is_literal = not isinstance(data, bool | None) and not PLACEHOLDER.search(str(data))
    return HIDDEN if is_literal and names_a_secret(name) else data
