"""A playbook is one Markdown file. Its front matter says what it is attached to."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Annotated, Any, Literal

import msgspec
import yaml
from markdown_it import MarkdownIt
from markdown_it.token import Token
from msgspec import Meta, Struct

from tracing.analysis import jsontext
from tracing.analysis.layers import Layer
from tracing.analysis.limits import BadInputError
from tracing.analysis.sentences import gettext_noop, sentence
from tracing.analysis.text import CJK
from tracing.analysis.validation import checked

MAX_LENGTH = 50_000
TOO_LONG = sentence(
    gettext_noop("a playbook has at most %(most)s characters"), most=f"{MAX_LENGTH:,}"
)
PLACEHOLDER = re.compile(r"\{\{\s*(tool|field|agent|suspects)\s*\}\}")
UNFILLED = {
    "en": {
        "tool": "the tool",
        "field": "the field",
        "agent": "the agent",
        "suspects": "the latest changes",
    },
    "zh": {
        "tool": "该工具",
        "field": "该字段",
        "agent": "该智能体",
        "suspects": "最近的变更",
    },
}
# No raw HTML, and no images: they would call outside hosts.
MARKDOWN = MarkdownIt("commonmark", {"html": False}).enable("table").disable("image")
_FRONT_MATTER = re.compile(r"---[ \t]*\n(.*?\n)??---[ \t]*(?:\n|\Z)", re.DOTALL)
CODE = re.compile(r"(```.*?```|`[^`\n]+`)", re.DOTALL)
_NOT_PROSE = re.compile(rf"\A{_FRONT_MATTER.pattern}|{CODE.pattern}|\(\w+:[^\s()]+\)", re.DOTALL)
_TWO_SCRIPTS = re.compile(rf"[{CJK}]\w|\w[{CJK}]", re.ASCII)
_WIDE_COLON = re.compile(r"^([a-z]+)：", re.MULTILINE)
_ISSUE_NUMBER = re.compile(r"^(issue: +)#(?=[0-9])", re.MULTILINE)
_STEP = re.compile(r"\[[ xX]\] +")

Key = tuple[str, str]  # a slug and a language
_Name = Annotated[str, Meta(max_length=200)]


class Playbook(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True, kw_only=True):
    title: Annotated[str, Meta(min_length=1, max_length=200)]
    slug: Annotated[str, Meta(pattern=r"^\w[\w-]{0,79}\Z")]
    language: Literal["en", "zh"]
    # It is for the issues that fit all of these.
    kind: _Name = ""
    layer: _Name = ""
    tool: _Name = ""
    agent: _Name = ""
    issue: Annotated[int, Meta(ge=0, lt=2**53)] = 0
    symptoms: Annotated[tuple[_Name, ...], Meta(max_length=300)] = ()
    body: str = ""

    def __post_init__(self) -> None:
        if self.layer and self.layer not in list(Layer):
            raise ValueError(
                sentence(gettext_noop("`layer` must be one of %(layers)s"), layers=", ".join(Layer))
            )

    def as_markdown(self) -> str:
        head = {k: v for k, v in msgspec.to_builtins(self).items() if k != "body"}
        return (
            f"---\n{yaml.safe_dump(head, allow_unicode=True, sort_keys=False)}---\n\n{self.body}\n"
        )

    def filled(self, text: str, fillings: Mapping[str, str]) -> str:
        return PLACEHOLDER.sub(
            lambda m: fillings.get(m[1]) or UNFILLED[self.language][m[1]], spaced(text, fillings)
        )

    def first_step(self, fillings: Mapping[str, str]) -> str:
        """As plain text."""
        return next((self.filled(step, fillings) for step in steps_of(self.body)), "")


def spaced(text: str, fillings: Mapping[str, str]) -> str:
    """With a space wherever a filling would put a Latin letter or digit against Chinese."""

    def apart(match: re.Match[str]) -> str:
        value, start, end = fillings.get(match[1], ""), match.start(), match.end()
        edges = text[start - 1 : start] + value[:1], value[-1:] + text[end : end + 1]
        before, after = (" " if _TWO_SCRIPTS.fullmatch(each) else "" for each in edges)
        return before + match[0] + after

    return PLACEHOLDER.sub(apart, text)


def language_of(text: str) -> str:
    return "zh" if re.search(f"[{CJK}]", text) else "en"


def main_language_of(text: str) -> str:
    """An English page may quote some Chinese, and a Chinese one has code and links."""
    prose = _NOT_PROSE.sub("", text)
    is_chinese = len(re.findall(f"[{CJK}]", prose)) > len(re.findall("[A-Za-z]+", prose))
    return "zh" if is_chinese else "en"


def read_playbook(text: str, slug: str, language: str) -> Playbook:
    """The front matter may name another slug or language. The title defaults to a heading."""
    text = jsontext.storable(text).replace("\r\n", "\n").replace("\r", "\n")
    # Text from a web page has no-break spaces, which YAML and Markdown take for letters.
    text = text.replace("\xa0", " ").strip()
    if len(text) > MAX_LENGTH:
        raise BadInputError(TOO_LONG)
    match = _FRONT_MATTER.match(text)
    if not match and text.startswith("---"):
        raise BadInputError(
            gettext_noop("its front matter begins with --- and does not end with one")
        )
    try:
        head = _load_front_matter(match[1] or "") if match else None
    except yaml.YAMLError as error:
        raise BadInputError(
            sentence(
                gettext_noop("its front matter is not YAML: %(detail)s"),
                detail=" ".join(str(error).split()),
            )
        ) from None
    if not isinstance(head or {}, dict):
        raise BadInputError(gettext_noop("its front matter must be keys and values"))
    body = text[match.end() if match else 0 :].strip()
    if not body:
        raise BadInputError(gettext_noop("it has no text"))
    heading = re.search(r"^#+ +(.+)", body, re.MULTILINE)
    defaults = {
        "title": heading[1].strip() if heading else slug,
        "slug": slug,
        "language": language,
    }
    given = {key: value for key, value in (head or {}).items() if value != ""}
    return checked(defaults | given | {"body": body}, Playbook, strict=False)


def _load_front_matter(text: str) -> Any:
    # To YAML, `issue: #12` has a comment and no value, and a Chinese colon is no colon.
    text = _ISSUE_NUMBER.sub(r"\1", _WIDE_COLON.sub(r"\1: ", text))
    # This loader makes only text: the symptom `429` is no number, and `no` is not false.
    return yaml.load(f"\n{text}", yaml.CBaseLoader)  # its errors then count lines as the file does


def take_steps(tokens: list[Token]) -> list[Token]:
    """The text of each list item that begins with a box. The box is taken off."""
    found = []
    for item, inline in zip(tokens, tokens[2:], strict=False):
        first = inline.children[0] if item.type == "list_item_open" and inline.children else None
        if first and first.type == "text" and (box := _STEP.match(first.content)):
            first.content = first.content[box.end() :]
            found.append(inline)
    return found


@lru_cache(maxsize=512)
def steps_of(body: str) -> list[str]:
    return [
        "".join(" " if t.type == "softbreak" else t.content for t in each.children or ()).strip()
        for each in take_steps(MARKDOWN.parse(body))
    ]
