"""Traces as real client libraries sent them, against what really happened."""

import pytest

from tests.support.fixtures import FIXTURES, json_lines, traces_in
from tracing.analysis.diagnosis import analyse

CLIENTS = (
    "openinference-openai",
    "openinference-langgraph",
    "openinference-openai-agents",
    "pydantic-ai",
    "otel-genai-openai-spans",
)
CAPTURES = [each for each in json_lines("captures/manifest.jsonl") if each["client"] in CLIENTS]
ROOT_CAUSES = {
    "invalid_argument": "invalid_arguments",
    "hallucinated_tool": "unknown_tool",
    "malformed_json": "unparsable_output",
    "repeated_call": "repeated_call",
    "empty_result_fabrication": "fabricated_result",
    "tool_error_false_success": "tool_error",
    "tool_error_false_success_handled": "tool_error",
    "context_length_exceeded": "context_overflow",
}


@pytest.mark.parametrize(
    "capture", CAPTURES, ids=lambda each: f"{each['client']}/{each['scenario']}"
)
def test_capture(capture):
    paths = [FIXTURES / "captures" / request["file"] for request in capture["requests"]]
    trace, truth = traces_in(*paths)[capture["trace_id"]], capture["ground_truth"]
    assert len(trace.model_steps) == truth["model_calls"]
    assert [call.name for call in trace.calls] == [
        call["name"] for call in truth["tool_calls_requested"]
    ]
    assert trace.labels.session_id == truth["session_id"]
    cause = analyse(trace).root_cause
    assert (cause and cause.kind) == ROOT_CAUSES.get(capture["scenario"])
