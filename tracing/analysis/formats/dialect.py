"""What a dialect's reader is, and the helpers that readers share."""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from msgspec import Struct

from tracing.analysis.jsontext import Json, as_text, parsed
from tracing.analysis.spans import Span
from tracing.analysis.trace import Gap, Step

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


def first(attributes: Json, *keys: str) -> Any:
    return next((attributes[key] for key in keys if attributes.get(key) is not None), None)


def tool_arguments(value: Any) -> str | None:
    """Undo the `{"args": [], "kwargs": {...}}` in which decorators record a Python call."""
    text = as_text(value)
    if text and '"kwargs"' in text:
        call = parsed(text)
        if isinstance(call, dict) and call.get("args") == [] and "kwargs" in call:
            return as_text(call["kwargs"])
    return text
