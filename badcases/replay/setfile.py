"""A regression set as a file that diffs well: sorted, indented, and with texts split in lines."""

import json
from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any, Literal

import msgspec

from badcases.replay.case import Case, Part
from tracing.analysis.jsontext import Json, as_list, as_object
from tracing.analysis.limits import BadInputError
from tracing.analysis.project import ProjectFacts
from tracing.analysis.sentences import gettext_noop, sentence
from tracing.analysis.validation import checked

MOST_CASES = 2000
TOO_MANY_CASES = gettext_noop("A set holds at most 2,000 cases.")


class SetFile(Part, kw_only=True):
    set_format: Literal[1]
    name: str = ""
    version: int = 0
    tuning: ProjectFacts = msgspec.field(default_factory=ProjectFacts)
    cases: list[Case]


def write_set(name: str, version: int, tuning: ProjectFacts, cases: Iterable[Case]) -> bytes:
    listed = sorted(cases, key=lambda case: case.key)
    whole = SetFile(set_format=1, name=name, version=version, tuning=tuning, cases=listed)
    document = msgspec.json.decode(msgspec.json.encode(whole))  # a copy, to change
    _change_texts(document, lambda text: {"lines": text.split("\n")} if _has_lines(text) else text)
    return (json.dumps(document, ensure_ascii=False, indent=2) + "\n").encode()


def is_set(document: Any) -> bool:
    return isinstance(document, dict) and "set_format" in document


def read_set(document: Any) -> SetFile:
    if not is_set(document):
        raise BadInputError(
            gettext_noop('this is not an exported regression set: it has no "set_format"')
        )
    if isinstance(document["set_format"], int) and document["set_format"] > 1:
        raise BadInputError(gettext_noop("this set is in a format that needs a newer Misstep"))
    if len(as_list(document.get("cases"))) > MOST_CASES:
        raise BadInputError(TOO_MANY_CASES)
    _change_texts(document, _joined)
    found = checked(document, SetFile)
    for key, count in Counter(case.key for case in found.cases).most_common(1):
        if count > 1:
            raise BadInputError(
                sentence(
                    gettext_noop("%(count)s cases have the key %(key)s; each needs its own"),
                    count=count,
                    key=key,
                )
            )
    return found


def _has_lines(content: Any) -> bool:
    return isinstance(content, str) and "\n" in content


def _joined(content: Any) -> Any:
    lines = content.get("lines") if isinstance(content, dict) else None
    is_text = isinstance(lines, list) and all(isinstance(line, str) for line in lines)
    return "\n".join(content["lines"]) if is_text else content


def _change_texts(document: Json, change: Callable[[Any], Any]) -> None:
    for case in map(as_object, as_list(document.get("cases"))):
        for holder in (case, as_object(case.get("minimal"))):
            for message in as_list(as_object(holder.get("request")).get("messages")):
                if isinstance(message, dict) and "content" in message:
                    message["content"] = change(message["content"])
