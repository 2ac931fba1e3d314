from tests.support.transcripts import answered, calls, diagnose, failures, says, user

LOOK = calls("get_loan", {"loan_id": "L-10001"}, {"state": "queued"})


def test_three_of_the_same_are_a_loop_which_no_answer_recovers():
    respelt = calls("get_loan", '{ "loan_id":"L-10001" }', {"state": "queued"})
    verdict = diagnose(user("L-10001?"), LOOK, respelt, LOOK, LOOK, says("It is queued."))
    assert (verdict.outcome, failures(verdict)) == ("failed", ["repeated_call"])
    assert "4 times" in verdict.root_cause.evidence


def test_twice_is_a_notice():
    assert [finding.level for finding in answered(user("L-10001?"), LOOK, LOOK).findings] == [
        "notice"
    ]


def test_polling_that_moves_on_is_fine():
    done = calls("get_loan", {"loan_id": "L-10001"}, {"state": "ready"})
    assert answered(user("L-10001?"), LOOK, LOOK, LOOK, done).findings == []


def test_a_read_after_a_write_is_fine():
    first, second = (calls("cancel_hold", {"hold_id": hold}, {"ok": True}) for hold in "ab")
    assert answered(user("L-10001?"), LOOK, first, LOOK, second, LOOK).findings == []


def test_a_new_turn_may_ask_again():
    assert diagnose(*[user("And L-10001 now?") + LOOK + says("Queued.")] * 3).findings == []


def test_retries_of_a_passing_fault_are_no_loop():
    timeout = calls("get_loan", {"loan_id": "L-10001"}, "Error: timed out")
    assert answered(user("L-10001?"), timeout, timeout, timeout, LOOK).outcome == "recovered"
