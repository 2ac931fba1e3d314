"""The span: what every way in is decoded to, and what is stored."""

from collections.abc import Iterable
from typing import Any, Literal

import msgspec
import zstandard

from tracing.analysis.jsontext import Json

STATUS_ERROR = 2


class Event(msgspec.Struct, omit_defaults=True, gc=False):
    name: str
    time_ns: int = 0
    attributes: Json = {}


class Span(msgspec.Struct, omit_defaults=True, gc=False):
    """An OTLP span, whole. A transcript is stored as one, with the document as its attributes.

    The field names are the stored format: add to them, but rename none.
    """

    trace_id: str
    span_id: str
    parent_id: str = ""
    record: Literal["span", "transcript"] = "span"
    name: str = ""
    kind: int = 0
    start_ns: int = 0
    end_ns: int = 0
    status: int = 0
    status_message: str = ""
    attributes: Json = {}
    dropped_attributes: int = 0
    events: list[Event] = []
    links: list[Json] = []
    trace_state: str = ""
    resource: Json = {}
    scope: Json = {}


_DECODER = msgspec.json.Decoder(list[Span])


def encode(spans: list[Span]) -> bytes:
    return msgspec.json.encode(spans)


def decode(data: bytes) -> list[Span]:
    return _DECODER.decode(data)


def compress(data: bytes, level: int = 3) -> bytes:
    return zstandard.compress(data, level)


def decompress(data: Any) -> bytes:
    return zstandard.decompress(data)


def pack(spans: list[Span]) -> bytes:
    return compress(encode(spans))


def unpack(body: Any) -> list[Span]:
    return decode(decompress(body))


def by_trace(spans: Iterable[Span]) -> dict[str, list[Span]]:
    """Group spans by trace, keeping the first copy of any that came twice."""
    traces: dict[str, dict[str, Span]] = {}
    for span in spans:
        traces.setdefault(span.trace_id, {}).setdefault(span.span_id, span)
    return {trace_id: list(found.values()) for trace_id, found in traces.items()}
