"""The transcript: a conversation's messages, with the tools that were offered."""

import hashlib
import time
from datetime import UTC, datetime
from typing import Any

from msgspec.structs import fields

from tracing.analysis import jsontext
from tracing.analysis.formats import chat
from tracing.analysis.formats.timeline import Timeline
from tracing.analysis.jsontext import TYPE_NAMES, Json, as_object
from tracing.analysis.limits import (
    MAX_ID_LENGTH,
    MAX_SPANS_PER_TRACE,
    BadInputError,
    TooLargeError,
)
from tracing.analysis.spans import Span
from tracing.analysis.trace import Entry, Gap, Labels, Message, ModelCall, Step, Trace

_LABELS = [field.name for field in fields(Labels)]


def to_span(document: Any) -> Span:
    """Check a transcript and wrap it for storage. Its end time is when it was received."""
    _check(document)
    digest = hashlib.sha256(jsontext.canonical(document)).hexdigest()
    return Span(
        trace_id=chat.name_of(document.get("id")) or digest[:32],
        span_id=digest[:16],
        record="transcript",
        start_ns=read_time(document.get("started_at"), "started_at"),
        end_ns=time.time_ns(),
        attributes=document,
    )


def fullest(spans: list[Span]) -> Span:
    """Of the transcripts sent under one id, the longest; among equals, the last received."""
    versions = (span for span in spans if span.record == "transcript")
    return max(versions, key=lambda span: (len(span.attributes["messages"]), span.end_ns))


def is_start_of(earlier: Span, later: Span) -> bool:
    start, whole = earlier.attributes["messages"], later.attributes["messages"]
    return len(start) < len(whole) and whole[: len(start)] == start


def read(span: Span) -> Trace:
    document = span.attributes
    tools = chat.read_tools(document.get("tools"))
    model, settings = chat.name_of(document.get("model")), chat.read_settings(document)
    timeline, steps = Timeline(), list[Step]()
    history: list[Message] = []
    unseen: list[Entry] = []
    for index, item in enumerate(document["messages"]):
        message = chat.read_message(item)
        if message is None:
            continue
        step = None
        if message.role == "assistant":
            call = ModelCall(
                model=model,
                history=history,
                history_length=len(history),
                output=message,
                tools=tools,
                settings=settings,
                usage=chat.read_usage(as_object(item.get("usage"))),
                finish_reason=chat.read_finish_reason(item.get("finish_reason")),
            )
            step = Step(id=f"m{index}", type="model", name=model or "model", model=call)
        elif message.role == "tool":
            step = Step(id=f"m{index}", type="tool", name=message.name, output=message.text or "")
        entry = timeline.add(message, step, message_index=index)
        if step and step.model:
            for earlier in unseen:
                earlier.seen_by = step
            unseen = []
        else:
            unseen.append(entry)
        history.append(message)
        if step:
            step.index = step.order = len(steps)
            steps.append(step)
            if message.role == "tool" and entry.calls:
                answered = entry.calls[0]
                answered.run, step.name, step.input = step, answered.name, answered.arguments
    trace = Trace(
        id=span.trace_id,
        labels=Labels(*(chat.name_of(document.get(label)) for label in _LABELS)),
        steps=steps,
        conversation=timeline.entries,
        calls=timeline.calls,
        turns=timeline.turns,
        gaps={Gap.NO_SCHEMAS} if timeline.calls and not tools else set(),
        start_ns=span.start_ns,
        is_transcript=True,
    )
    if trace.model_steps and (usage := chat.read_usage(as_object(document.get("usage")))):
        for _, call in trace.model_steps:
            call.usage = None
        trace.model_steps[-1][1].usage = usage
    return trace


def read_time(value: Any, place: str) -> int:
    """Nanoseconds since 1970, from an ISO 8601 time or Unix seconds; 0 if there is none."""
    if value is None or value == "":
        return 0
    try:
        if isinstance(value, int | float):
            moment = datetime.fromtimestamp(value, UTC)
        else:
            moment = datetime.fromisoformat(value)
    except (ValueError, TypeError, OverflowError, OSError):
        raise BadInputError(
            f"{place} must be a time such as 2026-03-01T09:30:00+08:00, or Unix seconds"
        ) from None
    if moment.tzinfo is None:
        raise BadInputError(f"{place} names no time zone: end it with Z or an offset like +08:00")
    return max(0, round(moment.timestamp() * 10**6) * 1000)


def _check(document: Any) -> None:
    _expect(document, dict, "a trace")
    if "messages" not in document:
        found = ", ".join(list(document)[:8])[:200] or "no fields"
        raise BadInputError(f'a transcript needs "messages"; this one has {found}')
    messages = _expect(document["messages"], list, "messages")
    if not messages:
        raise BadInputError("messages is empty")
    if len(messages) > MAX_SPANS_PER_TRACE:
        raise TooLargeError(f"{len(messages):,} messages; the limit is {MAX_SPANS_PER_TRACE:,}")
    trace_id = document.get("id")
    if trace_id is not None and (
        type(trace_id) not in (str, int) or len(str(trace_id)) > MAX_ID_LENGTH
    ):
        raise BadInputError(f"id must be a string of at most {MAX_ID_LENGTH} characters")
    for n, tool in enumerate(_expect(document.get("tools") or [], list, "tools")):
        _expect(tool, dict, f"tools[{n}]")
    for n, message in enumerate(messages):
        _expect(message, dict, f"messages[{n}]")
        if chat.role_of(message.get("role")) is None:
            role = jsontext.dumps(message.get("role"))[:60]
            raise BadInputError(
                f"messages[{n}].role must be system, user, assistant or tool, not {role}"
            )
        if calls := message.get("tool_calls"):
            for m, call in enumerate(_expect(calls, list, f"messages[{n}].tool_calls")):
                _expect(call, dict, f"messages[{n}].tool_calls[{m}]")


def _expect(value: Any, expected: type, place: str) -> Any:
    if not isinstance(value, expected):
        found = TYPE_NAMES[type(value)]
        raise BadInputError(f"{place} must be {TYPE_NAMES[expected]}, not {found}")
    return value


def conversation_digests(trace: Trace, start: int) -> list[int]:
    """A digest of the conversation up to each message from `start` on; the last is of all of it."""
    scope: Json = {"agent": trace.labels.agent, "session": trace.labels.session_id}
    running = hashlib.blake2b(jsontext.canonical([scope, trace.model]), digest_size=8)
    digests = []
    for entry in trace.conversation:
        running.update(jsontext.canonical(entry.message))
        if entry.position >= start:
            digests.append(int.from_bytes(running.digest(), signed=True))
    return digests
