"""JSON as senders write it, in; strict JSON, out."""

import hashlib
import json
import re
from contextlib import suppress
from typing import Any

import msgspec

from tracing.analysis.limits import MAX_NESTING, BadInputError
from tracing.analysis.sentences import gettext_noop, sentence

TYPE_NAMES = {
    dict: gettext_noop("an object"),
    list: gettext_noop("a list"),
    str: gettext_noop("a string"),
    bool: gettext_noop("a boolean"),
    int: gettext_noop("a number"),
    float: gettext_noop("a number"),
    type(None): "null",
}

Json = dict[str, Any]

# NaN and Infinity are kept as their names, since strict JSON has no such numbers.
_DECODER = json.JSONDecoder(parse_constant=str)
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
_UNSTORABLE_ESCAPE = re.compile(r"\\u(?:0000|[dD][89a-fA-F])")
_STRING_OR_BRACKETS = re.compile(r'"(?:[^"\\]++|\\.)*+"?|[\[{]+|[\]}]+', re.DOTALL)
_KEPT_NESTING = MAX_NESTING + 16  # what is cut here is still too deep, counted from its span
_TOO_DEEP = sentence(
    gettext_noop("nested deeper than the limit of %(most)s levels"), most=MAX_NESTING
)


def storable(text: str) -> str:
    """Replace NUL and lone surrogates, which databases and UTF-8 refuse."""
    return _UNSTORABLE.sub("\ufffd", text)


def loads(text: str, any_depth: bool = False) -> Any:
    """Parse JSON, or raise `ValueError`. With `any_depth`, the caller uses `check_depth`."""
    try:
        return _checked(_DECODER.decode(text), text, any_depth)
    except RecursionError:
        value, end = _load_shallow(text, 0, any_depth)
        if text[end:].strip():
            raise BadInputError(_TOO_DEEP) from None
        return value


def load_next(text: str, start: int, any_depth: bool = False) -> tuple[Any, int]:
    """Parse the one value that begins at `start`; return it and where it ends."""
    try:
        value, end = _DECODER.raw_decode(text, start)
        return _checked(value, text[start:end], any_depth), end
    except RecursionError:
        return _load_shallow(text, start, any_depth)


def _load_shallow(text: str, start: int, any_depth: bool) -> tuple[Any, int]:
    """Leave out what is too deep for the parser, so that it costs only the item that holds it."""
    kept, depth = [], 0
    for token in _STRING_OR_BRACKETS.finditer(text, start) if any_depth else ():
        before = depth
        if text[token.start()] in "[{":
            depth += len(token[0])
            if before <= _KEPT_NESTING < depth:
                kept.append(text[start : token.start() + _KEPT_NESTING - before] + "null")
        elif text[token.start()] in "]}":
            depth -= len(token[0])
            if depth <= _KEPT_NESTING < before:
                start = token.start() + before - _KEPT_NESTING
            if depth <= 0:
                shallow = "".join([*kept, text[start : token.end()]])
                with suppress(ValueError, RecursionError):
                    return _scrubbed(_DECODER.decode(shallow)), token.end()
                break
    raise BadInputError(_TOO_DEEP) from None


def parsed(value: Any) -> Any:
    """The structure inside a JSON string; anything else, as it is."""
    if isinstance(value, str):
        try:
            return loads(value)
        except ValueError:
            pass
    return value


def as_object(value: Any) -> Json:
    value = parsed(value)
    return value if isinstance(value, dict) else {}


def as_list(value: Any) -> list[Any]:
    value = parsed(value)
    return value if isinstance(value, list) else []


def dumps(value: Any) -> str:
    return msgspec.json.encode(value).decode()


def load_own(text: str) -> Any:
    """Parse what `dumps` wrote, which needs none of the checks."""
    return msgspec.json.decode(text)


def as_text(value: Any) -> str | None:
    return value if value is None or isinstance(value, str) else dumps(value)


def name_of(value: Any) -> str:
    return as_text(value) or ""


def first(fields: Json, *keys: str) -> Any:
    for key in keys:
        if (value := fields.get(key)) is not None:
            return value
    return None


def digest(value: Any) -> str:
    return hashlib.sha256(canonical(value)).hexdigest()[:32]


def canonical(value: Any) -> bytes:
    """The same bytes for equal values, whatever the order of their keys."""
    return msgspec.json.encode(value, order="deterministic")


def _checked(value: Any, source: str, any_depth: bool) -> Any:
    if not any_depth and source.count("{") + source.count("[") > MAX_NESTING:
        check_depth(value)
    return _scrubbed(value) if "\\u" in source and _UNSTORABLE_ESCAPE.search(source) else value


def check_depth(value: Any) -> None:
    level = [value] if isinstance(value, dict | list) else []
    for _ in range(MAX_NESTING):
        level = [
            child
            for parent in level
            for child in (parent.values() if type(parent) is dict else parent)
            if type(child) is dict or type(child) is list
        ]
        if not level:
            return
    raise BadInputError(_TOO_DEEP)


def _scrubbed(value: Any) -> Any:
    if isinstance(value, str):
        return storable(value)
    if isinstance(value, dict):
        return {storable(key): _scrubbed(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_scrubbed(item) for item in value]
    return value
