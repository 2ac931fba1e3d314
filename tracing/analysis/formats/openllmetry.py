"""OpenLLMetry: its decorators' spans, and the flattened model calls of its older versions.

Newer versions write model calls in the GenAI dialect.
"""

from tracing.analysis.formats import chat, genai, messages
from tracing.analysis.formats.dialect import Dialect, label_keys, read_function_call, unflatten
from tracing.analysis.jsontext import Json, name_of
from tracing.analysis.spans import Span
from tracing.analysis.trace import Gap, Message, Step, StepType

_TYPES: dict[str, StepType] = {"agent": "agent", "workflow": "agent", "tool": "tool"}


def read(span: Span, step: Step, gaps: set[Gap]) -> None:
    attributes = span.attributes
    if "traceloop.span.kind" in attributes:
        step.type = _TYPES.get(str(attributes["traceloop.span.kind"]), "other")
        step.name = name_of(attributes.get("traceloop.entity.name")) or step.name
        read_function_call(
            step,
            attributes.get("traceloop.entity.input"),
            attributes.get("traceloop.entity.output"),
        )
    elif attributes.get("llm.request.type") not in ("embedding", "rerank"):
        rows, call = unflatten(attributes), genai.read_model_call(attributes)
        outputs = rows.get("gen_ai.completion", [])[:1]
        call.history = _messages(rows.get("gen_ai.prompt", []))
        call.output = messages.join_replies(
            _messages([{"role": "assistant"} | row for row in outputs])
        )
        call.tools = chat.read_tools(rows.get("llm.request.functions"))
        call.finish_reason = chat.read_finish_reason([row.get("finish_reason") for row in outputs])
        step.type, step.model = "model", call
        if span.dropped_attributes:
            gaps.add(Gap.DROPPED_ATTRIBUTES)
            call.tools = call.tools if call.history else {}  # the list may be partial


def _messages(rows: list[Json]) -> list[Message]:
    nested = [row | unflatten(row) for row in rows]
    return messages.read_all(
        [row | {"content": messages.parts_in(row.get("content"))} for row in nested]
    )


DIALECT = Dialect(
    # The attribute limit drops the oldest attributes, so the last to be set mark a span too.
    markers=(
        "traceloop.span.kind",
        "llm.request.type",
        "gen_ai.completion.0.role",
        "gen_ai.prompt.0.role",
    ),
    read=read,
    labels=label_keys("traceloop.association.properties."),
)
