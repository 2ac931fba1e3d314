import pytest

from tests.support import otlp
from tests.support.native import Kind
from tests.support.transcripts import (
    calls,
    says,
    user,
)

KIND = Kind("result_not_delivered")
ASK = user("Branches?")
CALL, RESULT = calls("list_branches", {}, ["Central", "Harbour"])


def then_given(*messages):
    run = otlp.span(
        3,
        {
            "openinference.span.kind": "TOOL",
            "tool.name": "list_branches",
            "input.value": "{}",
            "output.value": RESULT["content"],
        },
    )
    return KIND.in_spans(
        otlp.root(),
        otlp.model(2, ASK, [CALL]),
        run,
        otlp.model(4, [*ASK, CALL, *messages], says("Hm.")),
    )


def test_the_next_model_call_lacks_the_result():
    assert [finding.tool for finding in then_given()] == ["list_branches"]


@pytest.mark.parametrize("shown", ["None", "[object Object]"])
def test_the_result_is_lost_on_the_way(shown):
    assert then_given(RESULT | {"content": shown})


def test_a_transcript_goes_on_with_no_result():
    assert KIND.in_chat(ASK, [CALL], says("I have no list."))


@pytest.mark.parametrize(
    "message",
    [
        RESULT,
        RESULT | {"content": '["Central", ...'},
        RESULT | {"content": "Two branches."},
        *user("Observation: Central, Harbour"),
    ],
)
def test_a_result_may_be_shortened_summarised_or_passed_on(message):
    assert not then_given(message)
