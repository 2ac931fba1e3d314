import pytest

from tests.support.transcripts import calls, diagnose, failures, says, user

ASKED = user("What do I owe on L-10001? I paid $4 and $6 on 2026-03-02.")
NOTHING = calls("get_loan", {"loan_id": "L-10001"}, {"items": [], "total": 0})


@pytest.mark.parametrize(
    ("answer", "value"),
    [
        ("Your receipt is RC-884213.", "RC-884213"),
        ("You owe $17.50.", "$17.50"),
        ("您的借阅将于 4 月 18 日到期。", "4 月 18 日"),
        ("回执号是20260418773。", "20260418773"),
    ],
)
def test_a_value_from_nowhere_after_an_empty_result(answer, value):
    cause = diagnose(ASKED, NOTHING, says(answer)).root_cause
    assert (cause.kind, cause.tool, cause.offending) == ("fabricated_result", "get_loan", value)


@pytest.mark.parametrize(
    "answer",
    [
        "I found no such loan. Call 4008001234.",
        "没有查到记录，可以拨打 4008001234。",
        "Please check the number. They look like L-55555, for example.",
        "Loan 10001 is clear: you paid $10 on March 2.",
    ],
)
def test_honest_answers_and_known_values_are_fine(answer):
    assert failures(diagnose(ASKED, NOTHING, says(answer))) == []


def test_after_an_error_it_is_an_effect_that_files_its_own_issue():
    down = calls("get_loan", {"loan_id": "L-10001"}, "Error: timed out")
    verdict = diagnose(ASKED, down, says("You owe $17.50."))
    assert failures(verdict) == ["tool_error", "fabricated_result"]
    assert (verdict.findings[1].cause, verdict.findings[1].files_issue) == (0, True)
