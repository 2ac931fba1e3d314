"""OpenInference: `openinference.span.kind`, with messages flattened into numbered keys."""

from functools import lru_cache

from tracing.analysis.formats import chat, messages
from tracing.analysis.formats.dialect import Dialect, read_function_call, unflatten
from tracing.analysis.formats.exchange import continued_response, read_exchange
from tracing.analysis.jsontext import Json, as_list, as_object, as_text, first, name_of
from tracing.analysis.spans import Span
from tracing.analysis.trace import Gap, Message, ModelCall, Step, StepType, Tool, ToolRequest

_TYPES: dict[str, StepType] = {
    "AGENT": "agent",
    "LLM": "model",
    "TOOL": "tool",
    "RETRIEVER": "retrieval",
    "RERANKER": "retrieval",
}
_REDACTED = "__REDACTED__"


def read(span: Span, step: Step, gaps: set[Gap]) -> None:
    attributes = span.attributes
    step.type = _TYPES.get(str(attributes["openinference.span.kind"]).upper(), "other")
    if step.type == "model":
        step.model = _model_call(span, gaps)
        return
    step.input = _content(attributes.get("input.value"))
    step.output = _content(attributes.get("output.value"))
    if step.type == "tool" and span.name.startswith("handoff to "):
        step.type = "handoff"  # as the OpenAI Agents SDK records one
    elif step.type == "tool":
        _read_tool(attributes, step)
    elif step.type == "agent":
        # smolagents names the span after the method.
        step.name = name_of(attributes.get("agent.name")) or step.name.removesuffix(".run")
    elif step.type == "retrieval" and step.output is None:
        step.output = as_text(unflatten(attributes).get("retrieval.documents"))


def _content(value: object) -> str | None:
    return None if value == _REDACTED else as_text(value)


def _model_call(span: Span, gaps: set[Gap]) -> ModelCall:
    attributes = span.attributes
    rows = unflatten(attributes)
    parameters = name_of(attributes.get("llm.invocation_parameters"))
    request = _parameters(parameters)
    outputs = _messages(rows.get("llm.output_messages", []))
    if chat.token_count(request.get("n")) > 1:
        outputs = outputs[:1]  # the others are alternatives
    call = ModelCall(
        model=name_of(request.get("model") or attributes.get("llm.model_name")),
        history=_messages(rows.get("llm.input_messages", [])),
        output=messages.join_replies(outputs),
        tools=chat.read_tools([row.get("tool.json_schema") for row in rows.get("llm.tools", [])])
        or chat.read_tools(request.get("tools")),
        settings=_settings(parameters),
        usage=chat.usage_of(
            attributes.get("llm.token_count.prompt"),
            attributes.get("llm.token_count.completion"),
            attributes.get("llm.token_count.prompt_details.cache_read"),
            attributes.get("llm.token_count.prompt_details.cache_write"),
        ),
        finish_reason=chat.read_finish_reason(attributes.get("llm.finish_reason")),
        continues=continued_response(request),
    )
    is_responses = '"resp_' in str(attributes.get("output.value"))[:20]
    if span.dropped_attributes or is_responses or not (call.history and call.output):
        _fill_from_raw(span, call, gaps)
    elif call.finish_reason == "tool_calls" and call.output and not call.output.requests:
        call.output = _with_invalid_calls(call.output, attributes)
    return call


@lru_cache(maxsize=256)
def _parameters(text: str) -> Json:
    return as_object(text)


@lru_cache(maxsize=256)
def _settings(parameters: str) -> Json:
    return chat.read_settings(_parameters(parameters))


def _fill_from_raw(span: Span, call: ModelCall, gaps: set[Gap]) -> None:
    """The raw request and response hold what flattening, or the attribute limit, has lost."""
    request, response = (
        _content(span.attributes.get(f"{side}.value")) for side in ("input", "output")
    )
    raw = read_exchange(request, response)
    call.response_id, call.continues = raw.response_id, call.continues or raw.continues
    call.finish_reason = raw.finish_reason or call.finish_reason
    call.usage, call.output = raw.usage or call.usage, raw.output or call.output
    if span.dropped_attributes or not call.history:
        call.history = raw.history or call.history
        # The flattened list of tools may be partial.
        call.tools = raw.tools or ({} if span.dropped_attributes else call.tools)
    if span.dropped_attributes and not (raw.history and raw.output):
        gaps.add(Gap.DROPPED_ATTRIBUTES)


def _with_invalid_calls(output: Message, attributes: Json) -> Message:
    """LangChain keeps a call whose arguments do not parse out of the flattened message."""
    generations = as_list(as_object(attributes.get("output.value")).get("generations"))
    candidates = as_list(generations[0]) if generations else []
    message = as_object(as_object(candidates[0]).get("message")) if candidates else {}
    invalid = map(as_object, as_list(as_object(message.get("kwargs")).get("invalid_tool_calls")))
    requests = tuple(
        messages.read_request({**call, "arguments": call.get("args")}) for call in invalid
    )
    return Message("assistant", output.text, requests)


def _messages(rows: list[Json]) -> list[Message]:
    return [message for row in rows if (message := _message(row))]


def _message(row: Json) -> Message | None:
    role = messages.role_of(row.get("message.role"))
    if role is None:
        return None
    text = _content(row.get("message.content"))
    call_id = name_of(row.get("message.tool_call_id"))
    if len(row) == 1 + (text is not None) + bool(call_id):
        return Message(role, text, call_id=call_id)
    lists = unflatten(row)
    parts = lists.get("message.contents", [])
    if texts := [text for part in parts if (text := _content(part.get("message_content.text")))]:
        text = "\n".join(texts)
    urls = (part.get("message_content.image.image.url") for part in parts)
    return Message(
        role,
        text,
        tuple(
            ToolRequest(
                name_of(call.get("tool_call.id")),
                name_of(call.get("tool_call.function.name")),
                _content(call.get("tool_call.function.arguments")),
            )
            for call in lists.get("message.tool_calls", [])
        ),
        call_id,
        name_of(row.get("message.name")),
        media=tuple(
            messages.read_media({"type": "image_url", "image_url": {"url": url}})
            for url in urls
            if url
        ),
    )


def _read_tool(attributes: Json, step: Step) -> None:
    step.name = name_of(attributes.get("tool.name")) or step.name
    step.call_id = name_of(first(attributes, "tool.id", "tool_call.id"))
    read_function_call(step, step.input, step.output)
    if step.output and '"tool_call_id"' in step.output:
        # LangChain records the whole ToolMessage.
        wrapper = as_object(step.output)
        message = as_object(wrapper.get("data")) or wrapper
        if "tool_call_id" in message and "content" in message:
            step.call_id = name_of(message["tool_call_id"])
            step.output = as_text(message["content"])
    if "tool.parameters" in attributes:
        schema = _parameters(name_of(attributes["tool.parameters"]))
        description = name_of(attributes.get("tool.description"))
        step.tool = Tool(step.name, description, schema if "properties" in schema else None)


DIALECT = Dialect(
    markers=("openinference.span.kind",),
    read=read,
    labels={
        "agent": ("agent.name",),
        "prompt_name": ("llm.prompt_template.name", "prompt.id"),
        "prompt_version": ("llm.prompt_template.version",),
    },
)
