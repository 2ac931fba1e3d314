"""Where a recording differs from what really happened, for the manifest."""

from fnmatch import fnmatch

# Patterns of "<stack>/<variant>".
NOTES = [
    (["*_previous"], "The provider holds the history: a later call's input has only tool results."),
    (
        ["*_multiturn"],
        "The clean trace is the second turn, with the first turn's invalid call in its history.",
    ),
    (
        ["*_handoff"],
        "The call to transfer_to_library has no arguments in the flattened messages, and its "
        "span is named 'handoff to library'. tools_executed lists only get_loan.",
    ),
    (
        ["*_delegation"],
        "Totals cover both agents. tools_executed lists only get_loan, not ask_library.",
    ),
    (
        ["openinference-anthropic/*", "openllmetry/anthropic*", "pydantic-ai/anthropic*"],
        "The anthropic SDK adds a second model span for each call, with the same usage.",
    ),
    (
        ["openinference-anthropic/anthropic_stream", "openllmetry/anthropic*"],
        "That span is the sibling of the instrumentation's span, not its child.",
    ),
    (
        ["openllmetry/anthropic_stream"],
        "OpenLLMetry's span counts one output token too many; the SDK's span is right.",
    ),
    (
        ["openllmetry/responses*"],
        "A call carries the item's id (fc_...), but its result carries the call_id.",
    ),
    (
        ["openinference-smolagents/*"],
        "Cached tokens are missing. tools_executed omits final_answer.",
    ),
    (["otel-genai-*"], "There are no tool spans: results are only in the next call's input."),
    (
        ["mlflow/anthropic_stream"],
        "MLflow does not trace messages.stream(): no model span, schema or usage is on the wire.",
    ),
]


def note(stack, variant):
    name = f"{stack}/{variant}"
    texts = [text for patterns, text in NOTES if any(fnmatch(name, p) for p in patterns)]
    return " ".join(texts) or None
