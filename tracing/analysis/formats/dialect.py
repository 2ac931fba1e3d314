"""What a dialect's reader is, and the helpers that readers share."""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from msgspec import Struct
from msgspec.structs import fields

from tracing.analysis.jsontext import Json, as_text, parsed
from tracing.analysis.spans import Span
from tracing.analysis.trace import Gap, Labels, Step

# What applications call each label in their own metadata.
LABEL_NAMES = {field.name: field.name for field in fields(Labels)} | {
    "env": "environment",
    "sessionId": "session_id",
    "thread_id": "session_id",
    "userId": "user_id",
    "promptVersion": "prompt_version",
    "lc_agent_name": "agent",
}

_INDEXED_KEY = re.compile(r"(.+?)\.(\d{1,6})\.(.+)", re.ASCII)


class Dialect(Struct, frozen=True):
    """One family of span attributes."""

    # A span is in this dialect if it has any of these keys.
    markers: tuple[str, ...]
    # Fills in the step's type and content, and notes evidence that is missing.
    read: Callable[[Span, Step, set[Gap]], None]
    # The attributes that may hold each of `Labels`.
    labels: dict[str, tuple[str, ...]] = {}


def unflatten(attributes: Json) -> dict[str, list[Json]]:
    """Gather keys such as `a.b.0.c` into lists: `{"a.b": [{"c": ...}]}`."""
    groups: dict[str, dict[int, Json]] = {}
    for key, value in attributes.items():
        if parts := _split_key(key):
            prefix, index, rest = parts
            try:
                groups[prefix][index][rest] = value
            except KeyError:
                groups.setdefault(prefix, {})[index] = {rest: value}
    return {prefix: [rows[n] for n in sorted(rows)] for prefix, rows in groups.items()}


@lru_cache(maxsize=16384)
def _split_key(key: str) -> tuple[str, int, str] | None:
    match = _INDEXED_KEY.fullmatch(key)
    return (match[1], int(match[2]), match[3]) if match else None


def label_keys(*prefixes: str) -> dict[str, tuple[str, ...]]:
    """For a dialect that lets the application choose the last part of a key."""
    return {
        label: tuple(
            prefix + name
            for prefix in prefixes
            for name in LABEL_NAMES
            if LABEL_NAMES[name] == label
        )
        for label in LABEL_NAMES.values()
    }


def read_function_call(step: Step, given: Any, returned: Any) -> None:
    """Undo the `{"args": [], "kwargs": {}}` and the quotes with which decorators record a call."""
    step.input, step.output = as_text(given), as_text(returned)
    if step.input and '"kwargs"' in step.input and isinstance(call := parsed(step.input), dict):
        positional, named = call.get("args"), call.get("kwargs")
        if positional == [] and named is not None:
            step.input = as_text(named)
        elif isinstance(positional, list) and len(positional) == 1 and not named:
            step.input = as_text(positional[0])
    if step.output and step.output.startswith('"') and isinstance(text := parsed(step.output), str):
        step.output = text
