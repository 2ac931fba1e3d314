import pytest

from tests.support.native import Kind, ran
from tests.support.transcripts import (
    calls,
    says,
    user,
)

KIND = Kind("futile_retry")
ASK = user("Check L-10001.")


def look(result, loan="L-10001"):
    return calls("get_loan", {"loan_id": loan}, result)


DENIED = look("Error: 403 Forbidden")


@pytest.mark.parametrize(
    "error",
    [
        "Error: 400 Bad Request",
        "Error: 403 Forbidden",
        {"error": "Ledger closed", "retryable": False},
        {"error": "权限不足"},
    ],
)
def test_a_retry_of_a_final_error_is_its_effect(error):
    [finding] = KIND.in_chat(ASK, look(error), look(error))
    assert finding.cause is not None


def test_retries_that_the_step_declares():
    assert KIND.in_steps(
        ran("get_loan", {}, error="403 Forbidden", retries=[{"error": "403 Forbidden"}])
    )


@pytest.mark.parametrize(
    "error", ["Error: 503 Service Unavailable", "Error: 429 Too Many Requests"]
)
def test_a_passing_fault_is_worth_a_retry(error):
    assert not KIND.in_chat(ASK, look(error), look(error))


@pytest.mark.parametrize(
    "between",
    [calls("update_permissions", {}, {"ok": True}), says("I was refused.") + user("Try again.")],
)
def test_something_changed_in_between(between):
    assert not KIND.in_chat(ASK, DENIED, between, DENIED)


def test_other_arguments_are_no_retry():
    assert not KIND.in_chat(ASK, DENIED, look("Error: 403 Forbidden", "L-10002"))
