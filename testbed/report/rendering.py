"""Fills the templates. Whatever is put into one stays text, in HTML, XML and Markdown alike."""

import re
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from testbed.report import text, words

# An underscore inside a word, as in `success_rate`, means nothing to Markdown. `@` would mention someone,
# and `://` or `www.` make a link.
_MARKDOWN = re.compile(
    r"[\\`*\[\]|#~$]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.|^[-+=>](?=.)|(?<=^\d)[.)](?= )"
)
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", "@": "@&#8203;"})


def _for_markup(value: object) -> object:
    return text.printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _for_markdown(value: object) -> object:
    line = " ".join(text.printable(str(value)).split())
    return _MARKDOWN.sub(r"\\\g<0>", line).translate(_ENTITIES)


@cache
def _environment(is_markdown: bool, package: str) -> Environment:
    environment = Environment(
        loader=PackageLoader(package),
        autoescape=not is_markdown,
        finalize=_for_markdown if is_markdown else _for_markup,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.globals |= {"text": text, "words": words}
    environment.filters |= {
        "sentence": lambda line: line[:1].upper() + line[1:],
        "typeset": lambda figure: figure.replace(">=", "≥").replace("-", "–"),
    }
    return environment


def render(template: str, package: str = "testbed.report", /, **values: object) -> str:
    return _environment(".md" in template, package).get_template(template).render(values)
