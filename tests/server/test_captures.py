"""Real clients' requests, as they were sent, through the door."""

import pytest

from tests.server.conftest import Api
from tests.support.fixtures import FIXTURES, json_lines, traces_in
from tracing.analysis.diagnosis import analyse
from tracing.analysis.findings import verdict_json
from tracing.analysis.set_up import version_of
from tracing.digest.worker import work_until_idle
from tracing.models import ToolVersion

CAPTURES = json_lines("captures/manifest.jsonl")


@pytest.mark.parametrize("arrival", [list, reversed])
def test_the_server_agrees_with_the_command_line_in_either_order(api, browser, arrival):
    for capture in CAPTURES:
        for request in arrival(capture["requests"]):
            body = (FIXTURES / "captures" / request["file"]).read_bytes()
            response = api.post(request["url_path"], body, request["content_type"])
            assert (response.status_code, response.content.strip(b"{}")) == (200, b"")
            work_until_idle()
    api.wait_out_the_quiet()
    spans = sum(capture["on_wire"]["spans"] for capture in CAPTURES)
    assert api.get("status") == {
        "traces": len(CAPTURES),
        "spans": spans,
        "pending": 0,
        "set_aside": 0,
    }
    for capture in CAPTURES:
        (trace,) = traces_in(
            *(FIXTURES / "captures" / each["file"] for each in capture["requests"])
        ).values()
        assert verdict_json(analyse(trace), trace).items() <= api.get(f"traces/{trace.id}").items()
        if arrival is list:
            assert browser.get(api.trace_page(trace.id)).status_code == 200
            has_content = capture["client"] != "otel-openai-v2-default"
            if not capture["scenario"].startswith("clean"):
                assert api.post("/api/v1/cases", {"trace": trace.id}).status_code == (
                    201 if has_content else 400
                )


def test_other_log_records_are_dropped_with_a_warning(api):
    record = {"body": {"stringValue": "GET /"}}
    reply = api.post(
        "/v1/logs", {"resourceLogs": [{"scopeLogs": [{"logRecords": [record]}]}]}
    ).json()
    assert "1 log records were dropped" in reply["partialSuccess"]["errorMessage"]
    assert reply["partialSuccess"]["rejectedLogRecords"] == "1"
    assert api.get("status")["pending"] == 0


@pytest.mark.slow
@pytest.mark.parametrize("arrival", [list, reversed])
def test_a_schema_that_a_trace_knows_is_its_tools_one_version(arrival):
    for folder in ("captures", "recorded"):
        for capture in json_lines(f"{folder}/manifest.jsonl"):
            paths = [FIXTURES / folder / each["file"] for each in capture["requests"]]
            api = Api(str(paths[0].relative_to(FIXTURES)))
            for path, request in arrival(list(zip(paths, capture["requests"], strict=True))):
                api.post(request["url_path"], path.read_bytes(), request["content_type"])
                work_until_idle()
            api.wait_out_the_quiet()
            calls = [call for trace in traces_in(*paths).values() for call in trace.calls]
            known = {(c.name, version_of(c.tool)) for c in calls if version_of(c.tool)}
            stored = ToolVersion.objects.filter(
                tool__project=api.project, tool__name__in=dict(known)
            )
            assert set(stored.values_list("tool__name", "digest")) == known, paths[0]
