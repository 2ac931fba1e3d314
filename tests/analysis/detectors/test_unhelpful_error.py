import pytest

from tests.support.native import Kind, answer, ran
from tests.support.transcripts import (
    calls,
    user,
)

KIND = Kind("unhelpful_error")
STACK = 'Traceback (most recent call last):\n  File "loans.py", line 4, in get\nKeyError: 7'


def handed(result):
    return KIND.in_chat(user("Branches?"), calls("list_branches", {}, result))


@pytest.mark.parametrize(
    ("result", "reason"),
    [
        (STACK, "stack_trace"),
        ("Error: boom\n    at Loans.get (loans.js:4:2)", "stack_trace"),
        ("Error 500", "bare_code"),
        ({"error": 503}, "bare_code"),
    ],
)
def test_a_stack_trace_or_a_bare_code_is_a_notice(result, reason):
    [finding] = handed(result)
    assert (finding.level, finding.reason) == ("notice", reason)


@pytest.mark.parametrize(
    "result",
    ["Error 503: the catalogue is down until noon", {"error": "目录服务维护中，中午恢复"}, "12"],
)
def test_words_or_a_plain_number_are_fine(result):
    assert not handed(result)


def test_only_what_the_model_was_shown_counts():
    assert not KIND.in_steps(
        answer(calls("list_branches", {})[0]),
        ran("list_branches", {}, error=STACK, shown_result="The catalogue is down."),
        answer("It is down."),
    )
