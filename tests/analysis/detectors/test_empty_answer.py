import pytest

from tests.support import otlp
from tests.support.native import Kind
from tests.support.transcripts import (
    calls,
    diagnose,
    failures,
    says,
    user,
)

KIND = Kind("empty_answer")


@pytest.mark.parametrize("text", ["", " \n", None])
def test_a_reply_with_no_text_and_no_call(text):
    assert failures(diagnose(user("When do you open?"), says(text))) == ["empty_answer"]


def test_nothing_is_said_after_a_result():
    assert KIND.in_chat(user("Branches?"), calls("list_branches", {}, ["Central"]), says(""))


def test_a_call_needs_no_text():
    assert not KIND.in_chat(user("Branches?"), calls("list_branches", {}))


@pytest.mark.parametrize("history", [[], user("Hi")])
def test_content_that_was_not_captured_is_not_empty(history):
    assert not KIND.in_spans(otlp.root(), otlp.model(2, history))
