import pytest

from tests.support.native import Kind
from tests.support.transcripts import (
    calls,
    says,
    user,
)

KIND = Kind("contract_mismatch")
LOAN = {"title": "Emma", "branch": "Central", "state": "out", "due": "Friday"}
SHORT = {name: value for name, value in LOAN.items() if name != "due"}


def looked_up(*results, reply="Here you are.", **fields):
    lookups = [
        calls("get_loan", {"loan_id": f"L-1000{n}"}, result) for n, result in enumerate(results)
    ]
    return KIND.in_chat(user("Check L-10000 and L-10001."), *lookups, says(reply), **fields)


@pytest.mark.parametrize(
    "error", ["400 Bad Request: loan_id must be an integer", "参数错误：loan_id 格式不正确"]
)
def test_the_back_end_rejects_what_the_schema_allows(error):
    assert [finding.reason for finding in looked_up({"error": error})] == ["loan_id"]


def test_arguments_that_break_the_schema_are_the_models_fault():
    assert not KIND.in_chat(
        user("?"),
        calls(
            "get_loan", {"loan_id": "x"}, {"error": "400 Bad Request: loan_id must be an integer"}
        ),
    )


def test_a_result_lacks_a_declared_field():
    tools = [
        {
            "name": "get_loan",
            "inputSchema": {"type": "object"},
            "outputSchema": {"type": "object", "required": ["due"]},
        }
    ]
    assert [finding.reason for finding in looked_up(SHORT, tools=tools)] == ["due"]
    assert not looked_up(LOAN, tools=tools)


@pytest.mark.parametrize(
    ("reply", "level"),
    [
        ("I could not find the second due date.", "failure"),
        ("抱歉，无法查到第二本的到期日。", "failure"),
        ("Both are from Central.", "notice"),
    ],
)
def test_a_field_that_vanishes_fails_only_if_it_is_missed(reply, level):
    [finding] = looked_up(LOAN, SHORT, reply=reply)
    assert (finding.reason, finding.level) == ("due", level)


def test_a_record_in_another_state_may_have_other_fields():
    assert not looked_up(LOAN, SHORT | {"state": "returned"})


def test_a_business_refusal_is_no_mismatch():
    assert not looked_up({"error": "No such loan"})
