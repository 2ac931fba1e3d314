"""A model call from its raw request and response, which several dialects record as they were."""

from typing import Any

from tracing.analysis.formats import chat, messages
from tracing.analysis.jsontext import Json, as_list, as_object, first, name_of, parsed
from tracing.analysis.trace import Message, ModelCall


def read_exchange(request: Any, response: Any) -> ModelCall:
    """Chat Completions, Responses or Anthropic Messages; or only their messages."""
    request, response = parsed(request), parsed(response)
    asked = request if isinstance(request, dict) else {"messages": request}
    answered = response if isinstance(response, dict) else {}
    choice = as_object(next(iter(as_list(answered.get("choices"))), None))
    cut_short = as_object(answered.get("incomplete_details")).get("reason")
    return ModelCall(
        model=name_of(asked.get("model") or answered.get("model")),
        history=_history(asked),
        output=_reply(choice.get("message") or answered.get("output") or response),
        tools=chat.read_tools(first(asked, "tools", "functions") or answered.get("tools")),
        settings=chat.read_settings(asked),
        usage=chat.read_usage(as_object(answered.get("usage"))),
        finish_reason=chat.read_finish_reason(
            choice.get("finish_reason") or answered.get("stop_reason") or cut_short
        ),
        response_id=name_of(answered.get("id")),
        continues=continued_response(asked) or continued_response(answered),
    )


def continued_response(request: Json) -> str:
    return name_of(request.get("previous_response_id") or request.get("conversation") or None)


def _history(request: Json) -> list[Message]:
    given = first(request, "messages", "input")
    said = [Message("user", given)] if isinstance(given, str) else messages.read_all(given)
    return (
        messages.read_instructions(first(request, "system", "instructions")) + said if said else []
    )


def _reply(output: Any) -> Message | None:
    if isinstance(output, str):
        return Message("assistant", output)
    return messages.read_reply(output)
