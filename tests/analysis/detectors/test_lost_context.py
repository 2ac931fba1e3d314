import pytest

from tests.support import otlp
from tests.support.native import Kind
from tests.support.transcripts import (
    calls,
    says,
    user,
)

KIND = Kind("lost_context")
GIVEN = user("My order number is A-48213.") + says("Thanks.") + user("Where is it?")
ASKS = says("Could you please provide your order number?")
SYSTEM = [{"role": "system", "content": "You help readers."}]
CALL, RESULT = calls("list_branches", {}, ["Central"])


@pytest.mark.parametrize(
    "chat",
    [
        GIVEN + ASKS,
        user("我的订单号是 A-48213。")
        + says("好的。")
        + user("到哪了？")
        + says("请提供您的订单号。"),
    ],
)
def test_it_asks_for_what_was_given(chat):
    [finding] = KIND.in_chat(chat)
    assert "A-48213" in finding.evidence


@pytest.mark.parametrize(
    "reply",
    [
        "Could you confirm that your order number is A-48213?",
        "Could you provide another order number?",
        "请确认您的订单号是 A-48213 吗？",
        "Could you provide your email address?",
    ],
)
def test_it_asks_to_confirm_or_for_something_else(reply):
    assert not KIND.in_chat(GIVEN, says(reply))


def test_the_given_value_failed():
    assert not KIND.in_chat(
        GIVEN, calls("get_order", {"order_id": "A-48213"}, {"error": "not found"}), ASKS
    )


@pytest.mark.parametrize(
    ("history", "reasons"),
    [
        ([*SYSTEM, *user("Branches?"), CALL, RESULT], []),
        ([*user("Branches?"), CALL, RESULT], ["system_prompt"]),
    ],
)
def test_the_system_prompt_must_last(history, reasons):
    found = KIND.in_spans(
        otlp.root(),
        otlp.model(2, SYSTEM + user("Branches?"), [CALL]),
        otlp.model(3, history, says("Central.")),
    )
    assert [finding.reason for finding in found] == reasons


@pytest.mark.parametrize(
    "history", [[*user("Branches?"), RESULT], [RESULT, *says("Central."), *user("And?")]]
)
def test_trimming_parts_a_result_from_its_call(history):
    [finding] = KIND.in_spans(otlp.root(), otlp.model(2, SYSTEM + history, says("That is all.")))
    assert finding.reason == "orphan_result"


def test_a_lone_result_may_answer_a_call_that_the_provider_holds():
    assert not KIND.in_spans(otlp.root(), otlp.model(2, [RESULT], says("Central.")))
