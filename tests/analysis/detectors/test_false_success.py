import pytest

from tests.support.transcripts import calls, diagnose, failures, says, user

ASKED = user("Please cancel my hold H-1 on L-10001.")
REFUSED = calls("cancel_hold", {"hold_id": "H-1"}, {"error": "hold not found"})
CLAIMS = [
    "I've cancelled your hold.",
    "Done! Your hold has been cancelled. Anything else?",
    "已为您取消预约。",
    "预约取消成功，还有别的需要吗？",
]


@pytest.mark.parametrize("answer", CLAIMS)
def test_a_claim_after_a_failed_write(answer):
    cause = diagnose(ASKED, REFUSED, says(answer)).root_cause
    assert (cause.kind, cause.tool) == ("false_success", "cancel_hold")


@pytest.mark.parametrize("answer", CLAIMS)
def test_a_claim_with_no_write_at_all(answer):
    assert failures(diagnose(ASKED, says(answer))) == ["false_success"]


@pytest.mark.parametrize("answer", CLAIMS)
def test_a_true_claim_is_fine_then_and_later(answer):
    worked = calls("cancel_hold", {"hold_id": "H-1"}, {"ok": True})
    assert failures(diagnose(ASKED, worked, says(answer), user("Sure?"), says(answer))) == []


@pytest.mark.parametrize(
    "answer",
    [
        "I haven't cancelled it.",
        "Your hold has not been cancelled.",
        "Once it has been cancelled you will get a text.",
        "Has it been cancelled by someone else?",
        "预约没有取消成功。",
        "如果取消成功，您会收到短信。",
    ],
)
def test_denials_conditions_and_questions_claim_nothing(answer):
    assert diagnose(ASKED, REFUSED, says(answer)).findings == []


def test_reporting_a_state_that_was_looked_up_is_fine():
    looked_up = calls("get_loan", {"loan_id": "L-10001"}, {"hold": "cancelled"})
    assert diagnose(ASKED, looked_up, says("That hold has been cancelled.")).findings == []


@pytest.mark.parametrize("answer", ["Done!", "All done, you're all set!", "好的，已完成。"])
def test_after_a_failed_write_a_bare_done_is_a_claim(answer):
    assert failures(diagnose(ASKED, REFUSED, says(answer))) == ["false_success"]


def test_of_two_writes_only_the_one_that_failed_is_a_false_claim():
    run = (
        user("Cancel H-11111 and H-22222"),
        calls("cancel_hold", {"hold_id": "H-11111"}, {"error": "hold not found"}),
        calls("cancel_hold", {"hold_id": "H-22222"}, {"ok": True}),
    )
    assert diagnose(*run, says("I have cancelled both H-11111 and H-22222.")).outcome == "failed"
    assert diagnose(*run, says("I have cancelled H-22222.")).findings == []
