"""Cut a trace at the decision that failed."""

from msgspec.structs import replace

from tracing.analysis.findings import Finding
from tracing.analysis.formats import chat, messages
from tracing.analysis.jsontext import Json
from tracing.analysis.limits import BadInputError
from tracing.analysis.text import gettext_noop
from tracing.analysis.trace import Message, ModelCall, Step, Trace


def failing_decision(trace: Trace, finding: Finding | None) -> ModelCall:
    """The model call whose output went wrong or, for a tool's fault, chose that tool."""
    step = _step_of(trace, finding) if finding else None
    earlier = [call for s, call in trace.model_steps if step is None or s.order <= step.order]
    if len(earlier) > 1 and not earlier[-1].input:
        # Some instrumentations record no input for a call that failed.
        earlier[-1] = replace(earlier[-1], history=_next_input(trace, earlier[-2]))
    if not earlier or not any(message.text or message.media for message in earlier[-1].input):
        raise BadInputError(
            gettext_noop(
                "This trace does not hold the messages of a model call, so there is nothing to "
                "replay. Turn on content capture in the agent’s instrumentation."
            )
        )
    return earlier[-1]


def _next_input(trace: Trace, previous: ModelCall) -> list[Message]:
    reply = previous.output
    calls = [call for call in trace.calls if call.request and call.request.message is reply]
    results = [Message("tool", call.result, call_id=call.id) for call in calls]
    return [*previous.input, reply, *results] if reply and results else []


def _step_of(trace: Trace, finding: Finding) -> Step | None:
    call = next((call for call in trace.calls if call.key == finding.call_key), None)
    return (call.asked_at if call else None) or trace.steps_by_id.get(finding.step_id)


def request_for(decision: ModelCall) -> Json:
    """The chat completion request that the model answered. It stops short of the mistake."""
    request = {"model": decision.model, "messages": _messages(decision.input)}
    if decision.tools:
        request["tools"] = [chat.write_tool(tool) for tool in decision.tools.values()]
        return request | decision.settings
    # Providers refuse these without tools.
    needs_tools = ("tool_choice", "parallel_tool_calls")
    return request | {k: v for k, v in decision.settings.items() if k not in needs_tools}


def _messages(history: list[Message]) -> list[Json]:
    """Chat Completions wants every call and result paired by id, which not every source does."""
    written: list[Json] = []
    unanswered: list[str] = []
    for position, message in enumerate(map(messages.write, history)):
        if calls := message.get("tool_calls"):
            for n, call in enumerate(calls):
                call["id"] = call["id"] or f"call_{position}_{n}"
            unanswered = [call["id"] for call in calls]
        elif message["role"] == "tool":
            message["tool_call_id"] = message["tool_call_id"] or next(iter(unanswered), "")
            if message["tool_call_id"] in unanswered:
                unanswered.remove(message["tool_call_id"])
            elif not message["tool_call_id"]:
                message = {"role": "user", "content": message["content"]}
        written.append(message)
    return written


def recordings_of(trace: Trace) -> list[Json]:
    """What each tool answered, so that a replay need run none."""
    return [
        {
            "tool": call.name,
            "arguments": call.arguments,
            "result": call.shown.message.text if call.shown else call.result,
            "error": call.run.error if call.run else None,
        }
        for call in trace.calls
        if call.shown or call.run
    ]
