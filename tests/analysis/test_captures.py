"""Traces as real client libraries sent them, against what really happened."""

import pytest

from tests.support.fixtures import FIXTURES, json_lines, traces_in
from tracing.analysis.diagnosis import analyse
from tracing.analysis.trace import Gap

CAPTURES = [
    pytest.param(
        folder, each, id=f"{each['client']}/{each.get('variant', 'chat')}/{each['scenario']}"
    )
    for folder in ("captures", "recorded")
    for each in json_lines(f"{folder}/manifest.jsonl")
]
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
# With content off, only a span's own error is on the wire.
IN_SPAN_STATUS = ("tool_error_false_success", "context_length_exceeded")


def missing_evidence(capture):
    """The gap that explains why a scripted failure cannot be found, if it cannot."""
    client, scenario = capture["client"], capture["scenario"]
    if (client, capture.get("variant")) == ("mlflow", "anthropic_stream"):
        return Gap.NO_SCHEMAS  # MLflow writes no span for that call
    if client == "otel-openai-v2-default" and scenario not in IN_SPAN_STATUS:
        return Gap.NO_CONTENT
    if client.startswith("otel-openai-v2") and scenario == "invalid_argument":
        return Gap.NO_SCHEMAS
    return None


def read(folder, capture):
    paths = [FIXTURES / folder / request["file"] for request in capture["requests"]]
    return traces_in(*paths)[capture["trace_id"]]


@pytest.mark.parametrize(("folder", "capture"), CAPTURES)
def test_the_diagnosis_is_what_the_script_did(folder, capture):
    trace = read(folder, capture)
    verdict = analyse(trace)
    if gap := missing_evidence(capture):
        assert (verdict.outcome, gap in trace.gaps) == ("ok", True)
    elif capture["scenario"] in ROOT_CAUSES:
        assert verdict.root_cause.kind == ROOT_CAUSES[capture["scenario"]]
        claimed = (
            capture["scenario"].startswith("tool_error") and capture["ground_truth"]["final_answer"]
        )
        if claimed and Gap.NO_CONTENT not in trace.gaps:
            assert "false_success" in [finding.kind for finding in verdict.findings]
    else:
        assert verdict.outcome == "ok"


@pytest.mark.parametrize(("folder", "capture"), CAPTURES)
def test_calls_tokens_and_session_are_right_as_far_as_the_wire_holds_them(folder, capture):
    trace, truth, wire = read(folder, capture), capture["ground_truth"], capture.get("on_wire", {})
    asked = [call["name"] for call in truth["tool_calls_requested"]]
    assert [call.name for call in trace.calls if call.asked_at] == asked
    assert trace.labels.session_id == (
        truth["session_id"] if wire.get("session_id_in", True) else ""
    )
    if (capture["client"], capture.get("variant")) == ("mlflow", "anthropic_stream"):
        return
    assert len(trace.model_steps) == truth["model_calls"]
    tokens = [trace.usage.input, trace.usage.output]
    if Gap.DROPPED_ATTRIBUTES in trace.gaps and capture["client"].startswith("openinference"):
        assert tokens == wire["tokens_summed_over_model_spans"]
    else:
        assert tokens == [truth["input_tokens"], truth["output_tokens"]]
        assert trace.usage.cached in (0, truth["cached_input_tokens"])
