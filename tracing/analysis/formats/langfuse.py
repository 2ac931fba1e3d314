"""Langfuse: `langfuse.observation.type`, with a model's request and reply as JSON."""

from tracing.analysis.formats import chat
from tracing.analysis.formats.dialect import Dialect, label_keys, read_function_call
from tracing.analysis.formats.exchange import read_exchange
from tracing.analysis.jsontext import as_object, name_of
from tracing.analysis.spans import Span
from tracing.analysis.trace import Gap, Step, StepType

_TYPES: dict[str, StepType] = {
    "generation": "model",
    "agent": "agent",
    "tool": "tool",
    "retriever": "retrieval",
}


def read(span: Span, step: Step, gaps: set[Gap]) -> None:
    def field(name: str) -> object:
        return span.attributes.get(f"langfuse.observation.{name}")

    step.type = _TYPES.get(str(field("type")), "other")
    if field("level") == "ERROR" and not step.error:
        step.error = name_of(field("status_message"))
    if step.type != "model":
        read_function_call(step, field("input"), field("output"))
        return
    call = step.model = read_exchange(field("input"), field("output"))
    call.model = name_of(field("model.name")) or call.model
    call.settings = chat.read_settings(as_object(field("model.parameters"))) | call.settings
    call.usage = chat.read_usage(as_object(field("usage_details"))) or call.usage


DIALECT = Dialect(
    markers=("langfuse.observation.type",),
    read=read,
    labels=label_keys("langfuse.trace.metadata.")
    | {
        "environment": ("langfuse.environment",),
        "release": ("langfuse.release",),
        "session_id": ("langfuse.session.id",),
        "user_id": ("langfuse.user.id",),
        "prompt_name": ("langfuse.observation.prompt.name",),
        "prompt_version": ("langfuse.observation.prompt.version",),
    },
)
