"""Write OTLP/JSON briefly."""

import json
import time

from tests.support.transcripts import LIBRARY
from tracing.analysis.diagnosis import analyse
from tracing.analysis.formats.reader import read_trace
from tracing.analysis.wire import otlp_json

TRACE_ID = "4bf92f3577b34da6a3ce929d0e0e4736"
START_NS = (int(time.time()) - 600) * 10**9


def span(number, attributes=None, parent=1, error=None, trace_id=TRACE_ID, **fields):
    """Span 1 is the root, and spans start in the order of their numbers."""
    values = {
        key: {"intValue": value} if isinstance(value, int) else {"stringValue": value}
        for key, value in (attributes or {}).items()
    }
    return {
        "traceId": trace_id,
        "spanId": f"{number:016x}",
        "parentSpanId": f"{parent:016x}" if number != parent else "",
        "name": f"span {number}",
        "startTimeUnixNano": str(START_NS + number * 10**6),
        "endTimeUnixNano": str(START_NS + number * 10**6 + 500_000),
        "status": {} if error is None else {"code": 2, "message": error},
        "attributes": [{"key": key, "value": value} for key, value in values.items()],
        **fields,
    }


def root(**fields):
    return span(1, {"openinference.span.kind": "AGENT", "agent.name": "librarian"}, **fields)


def model(number, history, reply=(), tools=LIBRARY, **fields):
    attributes = {"openinference.span.kind": "LLM", "llm.model_name": "m1"}
    attributes |= {"llm.token_count.prompt": 100, "llm.token_count.completion": 10}
    attributes |= {f"llm.tools.{n}.tool.json_schema": json.dumps(t) for n, t in enumerate(tools)}
    for side, messages in (("input", history), ("output", reply)):
        for n, message in enumerate(messages):
            base = f"llm.{side}_messages.{n}.message"
            for key in ("role", "content", "tool_call_id"):
                if message.get(key):
                    attributes[f"{base}.{key}"] = message[key]
            for m, call in enumerate(message.get("tool_calls", ())):
                attributes[f"{base}.tool_calls.{m}.tool_call.id"] = call["id"]
                for key, value in call["function"].items():
                    attributes[f"{base}.tool_calls.{m}.tool_call.function.{key}"] = value
    return span(number, attributes, **fields)


def run_of(messages, start=0, **fields):
    """The spans of an agent that produced `messages[start:]`, the root last."""
    spans = []
    for n, message in list(enumerate(messages))[start:]:
        if message["role"] == "assistant":
            spans.append(model(n + 2, messages[:n], [message], **fields))
        elif message["role"] == "tool":
            function = messages[n - 1]["tool_calls"][0]["function"]
            attributes = {
                "openinference.span.kind": "TOOL",
                "tool.name": function["name"],
                "input.value": function["arguments"],
                "output.value": message["content"],
            }
            spans.append(span(n + 2, attributes, **fields))
    return [*spans, root(**fields)]


def export(*spans):
    return {"resourceSpans": [{"scopeSpans": [{"spans": list(spans)}]}]}


def read(*spans):
    return read_trace(otlp_json.read(export(*spans)).spans)


def diagnose_spans(*spans):
    return analyse(read(*spans))
