from tests.support.transcripts import answered, calls, diagnose, failures, says, user


def test_a_tool_that_was_not_offered_is_the_cause_of_its_error():
    verdict = diagnose(user("Renew it"), calls("renew_loan", {}, "Error: boom"), says("Sorry."))
    assert failures(verdict) == ["unknown_tool", "tool_error"]
    assert (verdict.root_cause.tool, verdict.root_cause.message_index) == ("renew_loan", 1)
    assert [finding.files_issue for finding in verdict.findings] == [True, False]


def test_without_a_tool_list_the_result_must_say_so():
    unknown = answered(user("续借"), calls("renew", {}, {"error": "未知的工具 renew"}), tools=[])
    assert unknown.root_cause.kind == "unknown_tool"
    assert answered(user("续借"), calls("renew", {}, {"due": "05-01"}), tools=[]).findings == []


def test_a_call_that_worked_shows_that_the_list_was_partial():
    verdict = diagnose(user("Renew it"), calls("renew_loan", {}, {"due": "05-01"}), says("Done."))
    assert [(finding.kind, finding.level) for finding in verdict.findings] == [
        ("unknown_tool", "notice")
    ]


def test_the_right_tool_afterwards_recovers():
    verdict = diagnose(
        user("When is L-10001 due?"),
        calls("fetch_loan", {"id": "L-10001"}, "Error: unknown tool"),
        calls("get_loan", {"loan_id": "L-10001"}, {"due": "2026-05-01"}),
        says("On 1 May."),
    )
    assert verdict.outcome == "recovered"
