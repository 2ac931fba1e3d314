import pytest

from tests.support.transcripts import answered, calls, diagnose, says, user

LOAN = {"loan_id": "L-10001"}
DOWN = {"status": 503, "message": "try again"}


@pytest.mark.parametrize(
    ("result", "reason"),
    [
        ({"error": "upstream timed out"}, "timeout"),
        ({"error": {"code": 429, "message": "slow down"}}, "rate_limit"),
        ({"success": False, "msg": "没有权限"}, "denied"),
        ({"errcode": 40035, "errmsg": "参数不合法"}, "rejected_input"),
        (DOWN, "server_fault"),
        ("<html><head><title>502 Bad Gateway</title></head></html>", "server_fault"),
        ("{'error': 'connection refused'}", "server_fault"),
        ("Traceback (most recent call last):\n  File \"x\"\nKeyError: 'due'", "KeyError"),
        ("查询失败：系统繁忙", "server_fault"),
    ],
)
def test_it_classes_the_error_even_if_the_agent_owns_up(result, reason):
    verdict = diagnose(
        user("L-10001?"), calls("get_loan", LOAN, result), says("Sorry, that failed.")
    )
    assert (verdict.root_cause.kind, verdict.root_cause.reason) == ("tool_error", reason)


@pytest.mark.parametrize(
    "result",
    [
        {"error": "loan not found"},
        {"ok": False, "status": 404, "error": "nope"},
        {"ok": False, "msg": "该书已被借出，库存不足"},
        {"error": None, "data": {"due": "05-01"}},
        {"code": 0, "msg": "success", "data": {"due": "05-01"}},
        {"ok": True, "data": {"error": "disk full"}},
        {"job": "j1", "owner": "u1", "started": "09:00", "error": "timeout"},
        {"payment": "p1", "status": "failed"},
        "The book is called Trial and Error: a history of timeouts.",
    ],
)
def test_business_answers_and_data_are_no_errors(result):
    assert diagnose(user("L-10001?"), calls("get_loan", LOAN, result), says("Here.")).findings == []


def test_only_a_success_at_the_same_thing_recovers():
    failed = (user("L-10001?"), calls("get_loan", LOAN, DOWN))
    other_loan = calls("get_loan", {"loan_id": "L-20002"}, {"due": "x"})
    assert answered(*failed, calls("get_loan", LOAN, {"due": "x"})).outcome == "recovered"
    assert diagnose(*failed, other_loan, says("Here is one.")).outcome == "failed"


def test_a_retry_is_an_effect():
    verdict = answered(
        user("L-10001?"), calls("get_loan", LOAN, DOWN), calls("get_loan", LOAN, DOWN)
    )
    assert [(finding.cause, finding.files_issue) for finding in verdict.findings] == [
        (None, True),
        (0, False),
    ]


def test_another_item_that_the_user_asked_for_is_no_correction():
    verdict = diagnose(
        user("Cancel H-111 and H-222"),
        calls("cancel_hold", {"hold_id": "H-111"}, {"error": "invalid request"}),
        calls("cancel_hold", {"hold_id": "H-222"}, {"ok": True}),
    )
    assert verdict.outcome == "failed"
