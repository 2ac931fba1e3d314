"""OpenInference: `openinference.span.kind`, with messages flattened into numbered keys."""

from functools import lru_cache

from tracing.analysis.formats import chat
from tracing.analysis.formats.dialect import Dialect, first, tool_arguments, unflatten
from tracing.analysis.jsontext import Json, as_list, as_object, as_text, parsed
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
    if step.type == "tool":
        _read_tool(attributes, step)
    elif step.type == "agent":
        step.name = chat.name_of(attributes.get("agent.name")) or step.name
    elif step.type == "retrieval" and step.output is None:
        step.output = as_text(unflatten(attributes).get("retrieval.documents"))


def _content(value: object) -> str | None:
    return None if value == _REDACTED else as_text(value)


def _model_call(span: Span, gaps: set[Gap]) -> ModelCall:
    attributes = span.attributes
    rows = unflatten(attributes)
    request = _parameters(chat.name_of(attributes.get("llm.invocation_parameters")))
    outputs = _messages(rows.get("llm.output_messages", []))
    call = ModelCall(
        model=chat.name_of(request.get("model") or attributes.get("llm.model_name")),
        history=_messages(rows.get("llm.input_messages", [])),
        output=outputs[0] if outputs else None,
        tools=chat.read_tools([row.get("tool.json_schema") for row in rows.get("llm.tools", [])])
        or chat.read_tools(request.get("tools")),
        settings=chat.read_settings(request),
        usage=chat.usage_of(
            attributes.get("llm.token_count.prompt"),
            attributes.get("llm.token_count.completion"),
            attributes.get("llm.token_count.prompt_details.cache_read"),
        ),
        finish_reason=chat.read_finish_reason(attributes.get("llm.finish_reason")),
    )
    if span.dropped_attributes or not (call.history and call.output):
        _fill_from_raw(span, call, gaps)
    elif call.finish_reason == "tool_calls" and call.output and not call.output.requests:
        call.output = _with_invalid_calls(call.output, attributes)
    return call


@lru_cache(maxsize=256)
def _parameters(text: str) -> Json:
    return as_object(text)


def _fill_from_raw(span: Span, call: ModelCall, gaps: set[Gap]) -> None:
    """The raw request and response hold what the SDK's attribute limit cut from the rest."""
    request = parsed(span.attributes.get("input.value"))
    messages = request.get("messages") if isinstance(request, dict) else request
    history = chat.read_messages(messages)
    if history:
        call.history = history
        call.tools = chat.read_tools(as_object(request).get("tools")) or call.tools
    response = parsed(span.attributes.get("output.value"))
    choices = [as_object(choice) for choice in as_list(as_object(response).get("choices"))]
    outputs = chat.read_messages([choice.get("message") for choice in choices] or response)
    if outputs:
        call.output = outputs[0]
    if choices:
        call.finish_reason = chat.read_finish_reason(choices[0].get("finish_reason"))
    call.usage = chat.read_usage(as_object(as_object(response).get("usage"))) or call.usage
    if span.dropped_attributes and not (history and outputs):
        gaps.add(Gap.DROPPED_ATTRIBUTES)
        if not history:
            call.tools = {}  # the list may be partial


def _with_invalid_calls(output: Message, attributes: Json) -> Message:
    """LangChain keeps a call whose arguments do not parse out of the flattened message."""
    generations = as_list(as_object(attributes.get("output.value")).get("generations"))
    candidates = as_list(generations[0]) if generations else []
    message = as_object(as_object(candidates[0]).get("message")) if candidates else {}
    invalid = map(as_object, as_list(as_object(message.get("kwargs")).get("invalid_tool_calls")))
    requests = tuple(chat.read_request({**call, "arguments": call.get("args")}) for call in invalid)
    return Message("assistant", output.text, requests)


def _messages(rows: list[Json]) -> list[Message]:
    return [message for row in rows if (message := _message(row))]


def _message(row: Json) -> Message | None:
    role = chat.role_of(row.get("message.role"))
    if role is None:
        return None
    text = _content(row.get("message.content"))
    call_id = chat.name_of(row.get("message.tool_call_id"))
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
                chat.name_of(call.get("tool_call.id")),
                chat.name_of(call.get("tool_call.function.name")),
                _content(call.get("tool_call.function.arguments")),
            )
            for call in lists.get("message.tool_calls", [])
        ),
        call_id,
        chat.name_of(row.get("message.name")),
        media=tuple(
            chat.read_media({"type": "image_url", "image_url": {"url": url}}) for url in urls if url
        ),
    )


def _read_tool(attributes: Json, step: Step) -> None:
    step.name = chat.name_of(attributes.get("tool.name")) or step.name
    step.call_id = chat.name_of(first(attributes, "tool.id", "tool_call.id"))
    step.input = tool_arguments(step.input)
    if step.output and '"tool_call_id"' in step.output:
        # LangChain records the whole ToolMessage.
        wrapper = as_object(step.output)
        message = as_object(wrapper.get("data")) or wrapper
        if "tool_call_id" in message and "content" in message:
            step.call_id = chat.name_of(message["tool_call_id"])
            step.output = as_text(message["content"])
    if "tool.parameters" in attributes:
        schema = _parameters(chat.name_of(attributes["tool.parameters"]))
        description = chat.name_of(attributes.get("tool.description"))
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
