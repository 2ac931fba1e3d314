"""Messages, tools and settings in the shapes that model providers use."""

from functools import lru_cache
from typing import Any

from tracing.analysis.jsontext import Json, as_list, as_object, as_text, dumps
from tracing.analysis.text import blob_label, excerpt
from tracing.analysis.trace import Media, Message, Role, Tool, ToolRequest, Usage

ROLES: dict[str, Role] = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "human": "user",
    "assistant": "assistant",
    "ai": "assistant",
    "model": "assistant",
    "tool": "tool",
    "function": "tool",
    "tool-response": "tool",
}
# What a repro must repeat, besides the model, the messages and the tools.
SETTINGS = (
    "temperature",
    "top_p",
    "top_k",
    "max_tokens",
    "max_completion_tokens",
    "seed",
    "stop",
    "frequency_penalty",
    "presence_penalty",
    "logit_bias",
    "reasoning_effort",
    "parallel_tool_calls",
    "tool_choice",
    "response_format",
)
MAX_TOKENS = 10**10  # a count above this is garbage, and would overflow a sum

_FINISH_REASONS = {
    "tool_call": "tool_calls",
    "tool-calls": "tool_calls",
    "tool_use": "tool_calls",
    "function_call": "tool_calls",
    "end_turn": "stop",
    "max_tokens": "length",
    "content-filter": "content_filter",
}


def name_of(value: Any) -> str:
    return as_text(value) or ""


def role_of(value: Any) -> Role | None:
    return ROLES.get(value.lower()) if isinstance(value, str) else None


def read_message(message: Json) -> Message | None:
    """A Chat Completions message; None if its role is unknown."""
    role = role_of(message.get("role"))
    if role is None:
        return None
    text, media = read_content(message.get("content"))
    calls = message.get("tool_calls")
    return Message(
        role=role,
        text=text if text is not None else as_text(message.get("refusal")),
        requests=tuple(read_request(as_object(call)) for call in as_list(calls)) if calls else (),
        call_id=name_of(message.get("tool_call_id")),
        name=name_of(message.get("name")),
        is_error=message.get("is_error") is True,
        media=media,
    )


def read_messages(messages: Any) -> list[Message]:
    found = (read_message(as_object(message)) for message in as_list(messages))
    return [message for message in found if message]


def read_request(call: Json) -> ToolRequest:
    function = as_object(call.get("function")) or call
    arguments = function.get("arguments")
    if arguments is None and "arguments" in function:
        arguments = "null"
    return ToolRequest(name_of(call.get("id")), name_of(function.get("name")), as_text(arguments))


def read_content(content: Any) -> tuple[str | None, tuple[Media, ...]]:
    """Split a message's content, a string or a list of parts, into its text and the rest."""
    if not (content and isinstance(content, list) and all(map(_is_part, content))):
        return as_text(content), ()
    texts = [name_of(part.get("text")) for part in content if part["type"] == "text"]
    media = tuple(read_media(part) for part in content if part["type"] != "text")
    return "\n".join(texts) if texts else None, media


def _is_part(part: Any) -> bool:
    # A tool's result can be a list of records that happen to have a "type".
    return isinstance(part, dict) and isinstance(kind := part.get("type"), str) and kind in part


def read_media(part: Json) -> Media:
    kind = name_of(part.get("type"))
    inner = part.get(kind)
    source = name_of(inner.get("url") or inner.get("data") if isinstance(inner, dict) else inner)
    if source.startswith("data:"):
        label = blob_label(excerpt(source[5:60].partition(";")[0]), len(source))
    elif source.startswith("http"):
        label = f"[{kind}: {excerpt(source)}]"
    else:
        label = blob_label(kind, len(source))
    return Media(label, dumps(part))


def write_message(message: Message) -> Json:
    """The Chat Completions form, as a repro sends it."""
    written: Json = {"role": message.role, "content": message.text}
    if message.media:
        text = [{"type": "text", "text": message.text}] if message.text else []
        written["content"] = text + [as_object(media.part) for media in message.media]
    if message.requests:
        written["tool_calls"] = [
            {
                "id": request.id,
                "type": "function",
                "function": {"name": request.name, "arguments": request.arguments or ""},
            }
            for request in message.requests
        ]
    elif written["content"] is None:
        written["content"] = ""
    if message.role == "tool":
        written["tool_call_id"] = message.call_id
    elif message.name:
        written["name"] = message.name
    return written


def read_tool(definition: Json) -> Tool | None:
    function = as_object(definition.get("function")) or definition
    if not function.get("name"):
        return None
    schema = (
        function.get("parameters") or function.get("input_schema") or function.get("inputSchema")
    )
    strict = function.get("strict")
    return Tool(
        name=name_of(function["name"]),
        description=name_of(function.get("description")),
        parameters=as_object(schema) or None,
        strict=strict if isinstance(strict, bool) else None,
        requires_confirmation=True
        in (definition.get("requires_confirmation"), function.get("requires_confirmation")),
    )


def read_tools(definitions: Any) -> dict[str, Tool]:
    """Tools by name, from a list or its JSON. Do not change the result: it is shared."""
    if isinstance(definitions, list) and all(isinstance(item, str) for item in definitions):
        definitions = f"[{','.join(definitions)}]"
    return _cached_tools(definitions) if isinstance(definitions, str) else _tools(definitions)


def _tools(definitions: Any) -> dict[str, Tool]:
    tools = (read_tool(as_object(definition)) for definition in as_list(definitions))
    return {tool.name: tool for tool in tools if tool}


# Agents resend the same definitions with every call.
_cached_tools = lru_cache(maxsize=256)(_tools)


def write_tool(tool: Tool) -> Json:
    function = {
        "name": tool.name,
        "description": tool.description or None,
        "parameters": tool.parameters,
        "strict": tool.strict,
    }
    return {"type": "function", "function": {k: v for k, v in function.items() if v is not None}}


def read_settings(request: Json) -> Json:
    return {key: request[key] for key in SETTINGS if request.get(key) is not None}


def read_finish_reason(value: Any) -> str:
    reason = name_of(value[0] if isinstance(value, list) and value else value or None).lower()
    return _FINISH_REASONS.get(reason, reason)


def token_count(value: Any) -> int:
    try:
        count = int(float(value))
    except (TypeError, ValueError, OverflowError):
        return 0
    return count if 0 <= count < MAX_TOKENS else 0


def usage_of(input_tokens: Any, output_tokens: Any, cached_tokens: Any = None) -> Usage | None:
    if input_tokens is None and output_tokens is None:
        return None
    return Usage(token_count(input_tokens), token_count(output_tokens), token_count(cached_tokens))


def read_usage(usage: Json) -> Usage | None:
    """A provider's usage object."""
    return usage_of(
        usage.get("prompt_tokens", usage.get("input_tokens")),
        usage.get("completion_tokens", usage.get("output_tokens")),
        as_object(usage.get("prompt_tokens_details")).get("cached_tokens"),
    )
