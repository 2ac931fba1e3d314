"""Vercel AI up to version 6: `ai.operationId`. Version 7 writes the GenAI dialect."""

from tracing.analysis.formats import chat, genai, messages
from tracing.analysis.formats.dialect import Dialect, label_keys
from tracing.analysis.jsontext import Json, as_list, as_object, as_text, first, name_of
from tracing.analysis.spans import Span
from tracing.analysis.trace import Gap, Message, ModelCall, Step


def read(span: Span, step: Step, gaps: set[Gap]) -> None:
    attributes = span.attributes
    operation = str(attributes["ai.operationId"])
    if operation.endswith((".doGenerate", ".doStream")):
        step.type, step.model = "model", _model_call(attributes)
    elif operation == "ai.toolCall":
        step.type, step.name = "tool", name_of(attributes.get("ai.toolCall.name"))
        step.call_id = name_of(attributes.get("ai.toolCall.id"))
        step.input = as_text(first(attributes, "ai.toolCall.args", "ai.toolCall.input"))
        step.output = as_text(first(attributes, "ai.toolCall.result", "ai.toolCall.output"))
    elif operation.startswith(("ai.generate", "ai.stream")):
        step.type = "agent"
        step.name = name_of(attributes.get("ai.telemetry.functionId")) or step.name
        step.input = as_text(as_object(attributes.get("ai.prompt")).get("prompt"))
        step.output = as_text(first(attributes, "ai.response.text", "ai.response.object"))


def _model_call(attributes: Json) -> ModelCall:
    call = genai.read_model_call(attributes)  # it has the model and the settings there too
    call.history = messages.read_all(attributes.get("ai.prompt.messages"))
    call.tools = chat.read_tools(attributes.get("ai.prompt.tools"))
    call.settings |= chat.read_settings({"tool_choice": attributes.get("ai.prompt.toolChoice")})
    text = as_text(first(attributes, "ai.response.text", "ai.response.object"))
    asked = map(as_object, as_list(attributes.get("ai.response.toolCalls")))
    if (requests := tuple(map(messages.read_request, asked))) or text is not None:
        call.output = Message("assistant", text or None, requests)
    counts = (
        "inputTokens",
        "outputTokens",
        "cachedInputTokens",
        "inputTokenDetails.cacheWriteTokens",
    )
    call.usage = (
        chat.usage_of(*(attributes.get(f"ai.usage.{name}") for name in counts)) or call.usage
    )
    return call


DIALECT = Dialect(
    markers=("ai.operationId",),
    read=read,
    labels=label_keys("ai.telemetry.metadata.", "ai.settings.context."),
)
