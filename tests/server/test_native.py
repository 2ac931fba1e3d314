import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.server.conftest import Api
from tests.support import otlp
from tests.support.native import PAGE, documented_trace
from tests.support.transcripts import LIBRARY
from tracing.analysis.evidence.schemas import violations
from tracing.analysis.formats import native

TRACE = documented_trace()


def kinds(trace):
    return [(finding["kind"], finding["recovered"]) for finding in trace["findings"]]


def test_the_documented_example(api, browser):
    api.send(TRACE)
    trace = api.get(f"traces/{TRACE['id']}")
    assert kinds(trace) == [
        ("unparsable_output", True),
        ("tool_error", False),
        ("false_success", False),
    ]
    assert (trace["input_tokens"], trace["session_id"], trace["facts"]["tags"]) == (
        1270,
        "chat-7",
        ["beta"],
    )
    assert api.found(q="beta") == [TRACE["id"]]
    page = browser.get(api.trace_page(TRACE["id"])).text
    assert "idempotency_key" in page
    assert "Try later" in page
    case = api.post("/api/v1/cases", {"trace": TRACE["id"], "finding": 2}).json()
    assert [message["role"] for message in case["repro"]["request"]["messages"]][-2:] == [
        "assistant",
        "tool",
    ]


def test_the_published_schema_is_current_and_fits_the_example(client):
    schema = client.get("/api/native-trace.schema.json").json()
    assert (
        schema
        == native.json_schema()
        == json.loads(PAGE.with_name("native-trace.schema.json").read_text())
    )
    assert violations(TRACE, schema) == []
    assert violations({"steps": [{"type": "tool", "reslt": 1}]}, schema)


@pytest.mark.parametrize(
    ("document", "message"),
    [
        (
            {"steps": [{"type": "tool", "retriable": True}]},
            "`retriable` - at `steps[0]`; did you mean `retryable`?",
        ),
        ({"steps": [], "sesion_id": "s"}, "`sesion_id`; did you mean `session_id`?"),
        ({"steps": [{"type": "llm"}]}, "one of model, tool"),
        (
            {"steps": [{"type": "model", "usage": {"input_tokens": "x"}}]},
            "steps[0].usage.input_tokens",
        ),
        (
            {"steps": [{"type": "tool", "started_at": "2026-03-01 09:30"}]},
            "steps[0].started_at names no time zone",
        ),
    ],
)
def test_a_mistake_is_named(api, document, message):
    response = api.post("/api/v1/traces", document)
    assert response.status_code == 400
    assert message in response.json()["detail"]


@given(data=st.data())
def test_timed_steps_may_come_in_any_order_and_any_number_of_requests(data):
    api = Api(f"p{data.draw(st.uuids())}")
    steps = [
        step | {"id": n, "started_at": 1_790_000_000 + n} for n, step in enumerate(TRACE["steps"])
    ]
    api.send(TRACE | {"id": "whole", "steps": steps})
    pieces = [{"id": "split", "partial": True, "steps": [step]} for step in steps]
    for piece in data.draw(
        st.permutations([*pieces, pieces[0], TRACE | {"id": "split", "steps": []}])
    ):
        api.send(piece)
    assert api.get("traces/split") | {"id": "whole"} == api.get("traces/whole")
    assert {count for _, count in api.issues()} == {2}


def test_a_partial_trace_waits_and_a_step_sent_again_replaces_itself(api):
    step = {"id": "t", "type": "tool", "name": "get_loan"}
    api.send({"id": "a", "partial": True, "steps": [step]})
    assert api.found(outcome="pending") == ["a"]
    api.send({"id": "a", "steps": [step | {"error": "timed out"}]})
    assert (api.found(outcome="failed"), api.get("status")["spans"]) == (["a"], 1)


def test_tool_steps_alone_are_checked_against_the_runs_tools(api):
    same = {"type": "tool", "name": "list_branches", "arguments": {}, "result": ["Central"]}
    bad = {"type": "tool", "name": "get_loan", "raw_arguments": '{"loan_id": 1}'}
    api.send({"id": "a", "tools": LIBRARY, "steps": [bad, same, same, same]})
    assert kinds(api.get("traces/a")) == [("invalid_arguments", False), ("repeated_call", False)]


def test_the_same_facts_add_to_a_span_of_any_dialect(api):
    attributes = {
        "openinference.span.kind": "TOOL",
        "tool.name": "get_loan",
        "misstep.retryable": "false",
    }
    span = otlp.span(
        1, attributes | {"misstep.session_id": "s", "misstep.idempotency": "k"}, error="503"
    )
    reply = api.post("/v1/traces", otlp.export(span)).json()
    assert reply == {
        "partialSuccess": {
            "errorMessage": "unknown attribute `misstep.idempotency`; "
            "did you mean `idempotency_key`?"
        }
    }
    api.send()
    trace = api.get(f"traces/{otlp.TRACE_ID}")
    assert (trace["session_id"], trace["steps"][0]["facts"]) == ("s", {"retryable": False})
    assert "would meet again" in trace["root_cause"]["evidence"]
