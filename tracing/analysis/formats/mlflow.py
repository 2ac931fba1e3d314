"""MLflow: `mlflow.spanType`. Every value is JSON, a plain string's quotes included."""

from tracing.analysis.formats import chat
from tracing.analysis.formats.dialect import Dialect, read_function_call
from tracing.analysis.formats.exchange import read_exchange
from tracing.analysis.jsontext import as_object, name_of, parsed
from tracing.analysis.spans import Span
from tracing.analysis.trace import Gap, Step, StepType

_TYPES: dict[str, StepType] = {
    "CHAT_MODEL": "model",
    "LLM": "model",
    "AGENT": "agent",
    "TOOL": "tool",
    "RETRIEVER": "retrieval",
    "MEMORY": "memory",
}


def read(span: Span, step: Step, gaps: set[Gap]) -> None:
    attributes = span.attributes
    step.type = _TYPES.get(str(parsed(attributes["mlflow.spanType"])), "other")
    inputs, outputs = attributes.get("mlflow.spanInputs"), attributes.get("mlflow.spanOutputs")
    if step.type != "model":
        read_function_call(step, inputs, outputs)
        return
    call = step.model = read_exchange(inputs, outputs)
    call.model = call.model or name_of(parsed(attributes.get("mlflow.llm.model")))
    # Only a last resort: this copy has lost keywords such as `pattern`.
    call.tools = call.tools or chat.read_tools(attributes.get("mlflow.chat.tools"))
    tokens = as_object(attributes.get("mlflow.chat.tokenUsage"))
    counts = ("input", "output", "cache_read_input", "cache_creation_input")
    call.usage = call.usage or chat.usage_of(*(tokens.get(f"{name}_tokens") for name in counts))


DIALECT = Dialect(markers=("mlflow.spanType",), read=read)
