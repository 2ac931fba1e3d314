import json
import re

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from tests.support import library
from tests.support.recount import assert_counters_equal_a_recount
from tests.support.transcripts import LOAN_ID, TEXT, calls, conversation, says, tool, user
from tracing.clock import HOUR, now_ms, to_iso
from tracing.models import Tool, ToolChange

NEWER = tool("get_loan", loan_id=LOAN_ID, branch=TEXT)


def detail(api, name="get_loan"):
    return api.get(f"tools/{Tool.objects.get(name=name).pk}")


def look_up(trace_id, result, hours_ago=0, answer="It is due soon.", **fields):
    return conversation(
        user("When is L-10001 due?"),
        calls("get_loan", {"loan_id": "L-10001"}, result),
        says(answer),
        id=str(trace_id),
        started_at=to_iso(now_ms() - hours_ago * HOUR),
        **{"agent": "librarian"} | fields,
    )


def test_three_ways_to_write_a_definition_are_one_version(api, browser):
    name, schema = "get_loan", NEWER["function"]["parameters"]
    mcp = {"jsonrpc": "2.0", "result": {"tools": [{"name": name, "inputSchema": schema}]}}
    for document in ([NEWER], {"name": name, "input_schema": schema}):
        assert api.post("/api/v1/tools", document).status_code == 201
    upload = SimpleUploadedFile("tools.json", json.dumps(mcp).encode("utf-8-sig"))
    page = browser.post(api.page("/tools/import"), {"file": upload}, follow=True).text
    assert "Tools registered: 1." in page
    assert [(t["name"], t["version_count"]) for t in api.get("tools")["results"]] == [(name, 1)]
    assert "has no name" in api.post("/api/v1/tools", [{"description": "?"}]).json()["detail"]


def test_a_schema_change_is_a_reminder_that_names_what_mentions_the_tool(api, browser):
    case = api.case_of(library.failing())
    api.post("/api/v1/prompts", {"name": "desk", "text": "查询借阅请调用get_loan。"})
    api.post("/api/v1/prompts", {"name": "other", "text": "Call get_loans."})
    api.post("/api/v1/tools", [NEWER])
    found = detail(api)
    assert found["agents_behind"] == ["librarian"]
    assert [(c["breaking"], c["open"], c["fields"][0]["field"]) for c in found["changes"]] == [
        (True, True, "branch")
    ]
    url = api.page(f"/tools/{found['id']}")
    page = browser.get(url).text
    assert re.findall(r"Prompt (\w+) v1", page) == ["desk"]
    assert re.findall(r">(v\d)</b>", page) == ["v2", "v1"]
    assert f"/cases/{case}" in page
    assert "get_loan has a new schema" in browser.get(api.page()).text

    api.send(look_up("new", {"due": "soon"}, tools=[NEWER]))
    browser.post(api.page(f"/reminders/{ToolChange.objects.get().pk}/clear"))
    assert (detail(api)["agents_behind"], detail(api)["changes"][0]["open"]) == ([], False)
    assert "Cleared by admin of library" in browser.get(url).text


def test_a_new_result_shape_is_a_change_with_rates_before_and_after(api, browser):
    api.send(*(look_up(n, {"due": "soon", "fine": 0}, 30 - n % 20) for n in range(40)))
    assert detail(api)["result_fields"] == {"due": ["string", 1], "fine": ["number", 1]}
    for n in range(12):
        api.send(
            look_up(
                f"new {n}", {"until": "soon", "fine": "0"}, 5 - n // 3, "" if n % 2 else "Soon."
            )
        )
    (change,) = detail(api)["changes"]
    assert {(each["what"], each["field"]) for each in change["fields"]} == {
        ("result_lost", "due"),
        ("result_type", "fine"),
        ("result_gained", "until"),
    }
    page = browser.read(api.page())
    assert re.search(r">0%</a> before, <a[^>]*data-traces=\"6\">50%</a> after", page)
    assert "get_loan changed" in page  # the chart's marker
    assert_counters_equal_a_recount()


def test_the_issue_that_a_new_result_shape_began_names_it(api, browser):
    send_in_time(api, [(60, {}), (30, RENAMED | {"answer": ""})], 500)
    page = browser.read(api.page(f"/issues/{api.get('issues')['results'][0]['id']}"))
    assert "The results of <code>get_loan</code> changed shape" in page
    assert "get_loan changed" in page  # the chart's marker


def test_optional_fields_errors_and_empty_results_are_no_change(api):
    results = [{"due": "soon"}] * 3 + [{"due": "soon", "fine": 2}, {"error": "timed out"}, {}]
    api.send(*(look_up(n, results[0], 90 - n) for n in range(30)))
    for batch in range(6):
        api.send(
            *(look_up(f"{batch}.{n}", results[n % 6], 50 - batch * 8 - n // 2) for n in range(12))
        )
    assert detail(api)["changes"] == []


def renewing(trace_id, *tickets):
    renewals = [
        calls("add_renewal", {"loan_id": "L-10001", "ticket": each}, {"ok": True}, f"c{n}")
        for n, each in enumerate(tickets)
    ]
    tools = [tool("add_renewal", loan_id=LOAN_ID, ticket=TEXT)]
    return conversation(user("How is L-10001?"), *renewals, says("Done."), id=trace_id, tools=tools)


@pytest.mark.parametrize(
    ("contract", "kind"),
    [
        ({"risk": "high"}, "unconfirmed_action"),
        ({"needs_confirmation": True}, "unconfirmed_action"),
        ({"agents": ["manager"]}, "role_violation"),
        ({"assertions": {"required": ["fine"]}}, "contract_mismatch"),
    ],
)
def test_detectors_hold_calls_to_the_contract(api, contract, kind):
    api.send(look_up("before", {"due": "soon"}))
    assert api.patch(f"tools/{detail(api)['id']}", contract).status_code == 200
    api.send(look_up("after", {"due": "soon"}))
    assert (api.found(outcome="ok"), api.found(kind=kind)) == (["before"], ["after"])


def test_a_declared_idempotency_key_makes_a_repeat_safe(api):
    api.send(renewing("before", "a", "a"))
    api.patch(f"tools/{detail(api, 'add_renewal')['id']}", {"idempotency_key": "ticket"})
    api.send(renewing("after", "a", "a"))
    assert api.found(kind="duplicate_write") == ["before"]


def test_a_suggested_tier_does_nothing_until_a_person_accepts_it(api, browser):
    api.send(library.good())
    found = detail(api, "cancel_hold")
    assert (found["suggested_risk"], found["contract"]["risk"]) == ("high", "")
    browser.post(api.page(f"/tools/{found['id']}/accept"), {"risk": "high"})
    assert detail(api, "cancel_hold")["contract"]["risk"] == "high"
    refused = browser.post(api.page(f"/tools/{found['id']}"), {"assertions": '{"type": 3}'})
    assert "not a valid JSON Schema" in refused.text


def test_the_check_is_ranked_by_failures_and_sees_results(api, browser):
    loose = [tool("get_loan", loan_id=TEXT), tool("cancel_hold", hold_id=TEXT)]
    api.send(*(look_up(n, {"error": "failed"}, answer="Sorry.", tools=loose) for n in range(100)))
    points = browser.get(api.page("/tools/check")).context["points"]
    assert (points[0]["check"], points[0]["tool"], points[0]["failures"]) == (
        "no_reason",
        "get_loan",
        100,
    )
    assert ("never_called", "cancel_hold") in [(each["check"], each["tool"]) for each in points]


def send_in_time(api, phases, size, order=1):
    """Each phase is a count of runs, ten minutes apart, and their fields."""
    fields = [each for count, each in phases for _ in range(count)]
    runs = [
        look_up(n, hours_ago=(len(fields) - n) / 6, **{"result": {"due": "soon"}} | each)
        for n, each in enumerate(fields)
    ]
    for start in range(0, len(runs), size)[::order]:
        api.send(*runs[start : start + size])


def changes(api):
    return [[(f["what"], f["field"]) for f in each["fields"]] for each in detail(api)["changes"]]


RENAMED, BRANCHED = {"result": {"until": "soon"}}, {"tools": [NEWER]}
TO_UNTIL = [("result_lost", "due"), ("result_gained", "until")]
TO_DUE = [("result_lost", "until"), ("result_gained", "due")]


@pytest.mark.parametrize(("size", "order"), [(500, 1), (7, 1), (7, -1)])
@pytest.mark.parametrize(
    ("new", "expected"), [(RENAMED, TO_UNTIL), (BRANCHED, [("added_required", "branch")])]
)
def test_a_change_is_noted_once_however_its_traces_arrive(api, new, expected, size, order):
    send_in_time(api, [(40, {}), (30, new)], size, order)
    assert changes(api) == [expected]


@pytest.mark.parametrize("size", [500, 7])
@pytest.mark.parametrize(
    ("phases", "expected"),
    [
        ([(40, {}), (30, RENAMED), (30, {})], [TO_UNTIL, TO_DUE]),
        ([(20, {}), (1, RENAMED), (70, {}), (20, RENAMED)], [TO_UNTIL]),
        ([(40, {}), (25, RENAMED), (1, {}), (25, RENAMED)], [TO_UNTIL]),
        (
            [(9, {}), (9, BRANCHED), (9, {})],
            [[("added_required", "branch")], [("removed", "branch")]],
        ),
        ([(9, {}), (2, BRANCHED)] * 2 + [(9, BRANCHED), (9, {})], [[("added_required", "branch")]]),
    ],
)
def test_a_rollback_is_a_change_but_a_trial_or_a_straggler_is_not(api, phases, expected, size):
    send_in_time(api, phases, size)
    assert changes(api) == expected


@pytest.mark.parametrize(
    "result",
    [
        {"content": [{"type": "text", "text": '{"due": "soon"}'}], "isError": False},
        {"content": [{"type": "text", "text": "Soon."}], "structuredContent": {"due": "soon"}},
        [{"type": "text", "text": '{"due": "soon"}'}],
        json.dumps('{"due": "soon"}'),
        "\n{'due': 'soon'}",
    ],
)
def test_the_fields_of_a_wrapped_result_are_learned(api, result):
    api.send(look_up(1, result))
    assert detail(api)["result_fields"] == {"due": ["string", 1]}


def test_an_agent_that_connects_after_a_schema_was_registered_can_be_behind(api):
    api.post("/api/v1/tools", [NEWER])
    api.send(look_up(1, {"due": "soon"}, hours_ago=-0.1))
    assert detail(api)["agents_behind"] == ["librarian"]
    api.send(look_up(2, {"due": "soon"}, hours_ago=-0.2, tools=[NEWER]))
    assert (detail(api)["agents_behind"], changes(api)) == ([], [[("added_required", "branch")]])


def test_a_tool_with_a_very_long_name_has_its_definition_issues_and_contract(api, browser):
    name = "get_" + "loan_" * 40

    def send(trace_id, **fields):
        asked = user("Is 7 due?"), calls(name, {"loan_id": "7"}, {"error": "?"}), says("It is due.")
        api.send(conversation(*asked, id=trace_id, agent="desk", **fields))

    send("a", tools=[tool(name, loan_id=LOAN_ID, status=TEXT)])
    api.post("/api/v1/cases", {"trace": "a"})
    pk = Tool.objects.get().pk
    shown = browser.get(api.page(f"/tools/{pk}")).context
    assert [len(shown[each]) for each in ("versions", "issues")] == [1, 1]
    assert len(shown["mentions"].cases) == 1
    assert "wants_enum" in [point["check"] for point in shown["points"]]
    api.patch(f"tools/{pk}", {"agents": ["clerk"]})
    send("b", tools=[tool(name, loan_id=TEXT)])
    assert "role_violation" in dict(api.issues())


def test_a_tool_with_no_definition_is_not_said_to_pass_the_check(api, browser):
    api.send(look_up("a", {"due": 1}, tools=[]))
    page = browser.get(api.page(f"/tools/{Tool.objects.get().pk}")).text
    assert "needs its definition" in page
    assert "nothing to point out" not in page
