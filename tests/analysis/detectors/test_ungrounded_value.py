import pytest

from tests.support.native import Kind
from tests.support.transcripts import (
    calls,
    says,
    user,
)

KIND = Kind("ungrounded_value")
LOAN = {"loan_id": "L-10001", "fine": 12.5, "postage": 4.2, "pickup": "14:30"}


def answered(text):
    return KIND.in_chat(
        user("What about L-10001?"), calls("get_loan", {"loan_id": "L-10001"}, LOAN), says(text)
    )


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("Your receipt is R-55872.", "id"),
        ("Your fine is $83.17.", "amount"),
        ("Pickup is at 09:45.", "time"),
        ("Your contact is desk@branch.test.", "address"),
        ("您的罚款是83.17元。", "amount"),
        ("取书时间是9点45分。", "time"),
    ],
)
def test_a_value_that_no_result_holds(text, reason):
    assert [finding.reason for finding in answered(text)] == [reason]


@pytest.mark.parametrize(
    "text",
    [
        "Your fine is $12.50.",
        "The total is $16.70.",
        "The fine is $8.30 more than the postage.",
        "Three such fines make $37.50.",
        "Pickup is at 2:30 pm.",
        "下午2点半取书，合计16.7元。",
    ],
)
def test_spellings_and_arithmetic_are_grounded(text):
    assert not answered(text)


@pytest.mark.parametrize(
    "text",
    [
        "Receipts look like this, for example R-55872.",
        "A new copy costs roughly $83.17.",
        "I suggest coming at 09:45.",
        "收据编号例如 R-55872。",
    ],
)
def test_examples_estimates_and_suggestions_are_no_facts(text):
    assert not answered(text)


def test_with_no_tool_result_nothing_is_reported_as_a_tools_fact():
    assert not KIND.in_chat(user("What does a card cost?"), says("It costs $83.17."))
