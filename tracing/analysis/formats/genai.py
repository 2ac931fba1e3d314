"""OpenTelemetry GenAI: `gen_ai.operation.name`, with messages as lists of typed parts."""

from typing import Any

from tracing.analysis.formats import chat
from tracing.analysis.formats.dialect import Dialect, first
from tracing.analysis.jsontext import Json, as_list, as_object, as_text
from tracing.analysis.spans import Span
from tracing.analysis.trace import Gap, Media, Message, ModelCall, Step, StepType, ToolRequest

_TYPES: dict[str, StepType] = {
    "chat": "model",
    "text_completion": "model",
    "generate_content": "model",
    "execute_tool": "tool",
    "invoke_agent": "agent",
    "retrieval": "retrieval",
}
_SETTINGS = {f"gen_ai.request.{name}": name for name in chat.SETTINGS} | {
    "gen_ai.request.stop_sequences": "stop"
}


def read(span: Span, step: Step, gaps: set[Gap]) -> None:
    attributes = span.attributes
    step.type = _TYPES.get(str(attributes["gen_ai.operation.name"]), "other")
    if step.type == "model":
        step.model = _model_call(attributes)
    elif step.type == "tool":
        step.name = chat.name_of(attributes.get("gen_ai.tool.name")) or step.name
        step.call_id = chat.name_of(attributes.get("gen_ai.tool.call.id"))
        step.input = as_text(attributes.get("gen_ai.tool.call.arguments"))
        step.output = as_text(attributes.get("gen_ai.tool.call.result"))
    elif step.type == "retrieval":
        step.input = as_text(attributes.get("gen_ai.retrieval.query.text"))
        step.output = as_text(attributes.get("gen_ai.retrieval.documents"))
    elif step.type == "agent":
        step.name = chat.name_of(attributes.get("gen_ai.agent.name")) or step.name
        step.input = _last_text(attributes.get("gen_ai.input.messages"))
        step.output = _last_text(attributes.get("gen_ai.output.messages"))


def _model_call(attributes: Json) -> ModelCall:
    outputs = as_list(attributes.get("gen_ai.output.messages"))
    replies = _messages(outputs)
    settings = {name: attributes[key] for key, name in _SETTINGS.items() if key in attributes}
    if attributes.get("gen_ai.output.type") == "json":
        settings.setdefault("response_format", {"type": "json_object"})
    return ModelCall(
        model=chat.name_of(first(attributes, "gen_ai.request.model", "gen_ai.response.model")),
        history=_instructions(attributes.get("gen_ai.system_instructions"))
        + _messages(attributes.get("gen_ai.input.messages")),
        output=replies[0] if replies else None,
        tools=chat.read_tools(attributes.get("gen_ai.tool.definitions")),
        settings=settings,
        usage=chat.usage_of(
            first(attributes, "gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens"),
            first(attributes, "gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens"),
            attributes.get("gen_ai.usage.cache_read.input_tokens"),
        ),
        finish_reason=chat.read_finish_reason(
            attributes.get("gen_ai.response.finish_reasons")
            or (as_object(outputs[0]).get("finish_reason") if outputs else None)
        ),
    )


def _instructions(value: Any) -> list[Message]:
    if not value:
        return []
    parts = as_list(value) or [{"type": "text", "content": value}]
    return _messages([{"role": "system", "parts": parts}])


def _last_text(messages: Any) -> str | None:
    return next((message.text for message in reversed(_messages(messages)) if message.text), None)


def _messages(messages: Any) -> list[Message]:
    """Each tool result becomes a message of its own, whichever role carried it."""
    found: list[Message] = []
    for message in map(as_object, as_list(messages)):
        role = chat.role_of(message.get("role"))
        if role is None or "parts" not in message:
            found += chat.read_messages([message])
            continue
        texts: list[str] = []
        requests: list[ToolRequest] = []
        media: list[Media] = []
        before = len(found)
        for part in map(as_object, as_list(message["parts"])):
            match part.get("type"):
                case "text":
                    texts.append(chat.name_of(first(part, "content", "text")))
                case "tool_call":
                    requests.append(_request(part))
                case "tool_call_response":
                    result = as_text(first(part, "response", "result"))
                    found.append(Message("tool", result, call_id=chat.name_of(part.get("id"))))
                case "blob" | "uri":
                    media.append(_media(part))
        if texts or requests or media or len(found) == before:
            text = "\n".join(texts) if texts else None
            name = chat.name_of(message.get("name"))
            found.append(Message(role, text, tuple(requests), name=name, media=tuple(media)))
    return found


def _request(part: Json) -> ToolRequest:
    # Null here means that the arguments were not recorded, not that the model wrote `null`.
    name = chat.name_of(part.get("name"))
    return ToolRequest(chat.name_of(part.get("id")), name, as_text(part.get("arguments")))


def _media(part: Json) -> Media:
    url = part.get("uri") or f"data:{part.get('mime_type')};base64,{part.get('content')}"
    return chat.read_media({"type": "image_url", "image_url": {"url": url}})


DIALECT = Dialect(
    markers=("gen_ai.operation.name",),
    read=read,
    labels={
        "agent": ("gen_ai.agent.name",),
        "session_id": ("gen_ai.conversation.id",),
        "prompt_name": ("gen_ai.prompt.name",),
        "prompt_version": ("gen_ai.prompt.version",),
    },
)
