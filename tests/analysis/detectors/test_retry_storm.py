import pytest

from tests.support import otlp
from tests.support.native import Kind, ran
from tests.support.transcripts import (
    calls,
    user,
)

KIND = Kind("retry_storm")
BUSY = "503 Service Unavailable"


def declared(*waits):
    return KIND.in_steps(
        ran(
            "list_branches",
            {},
            ["Central"],
            retries=[{"error": BUSY, "wait_seconds": wait} for wait in waits],
        )
    )


def attempts(count, gap, arguments="{}"):
    """Failed runs of one tool, `gap` milliseconds apart."""
    attributes = {"openinference.span.kind": "TOOL", "tool.name": "list_branches"}
    return KIND.in_spans(
        otlp.root(),
        *(
            otlp.span(
                2 + n * gap,
                attributes | {"input.value": arguments.replace("N", str(n))},
                error=BUSY,
            )
            for n in range(count)
        ),
    )


def test_a_fourth_retry_is_too_many_and_the_time_lost_is_given():
    [finding] = declared(1, 2, 4, 8)
    assert (finding.reason, finding.values["seconds"], finding.recovered) == ("many", "15.0", True)
    assert not declared(1, 2, 4)


def test_declared_retries_with_no_pause():
    assert [finding.reason for finding in declared(0, 0)] == ["no_back_off"]


@pytest.mark.parametrize(
    ("count", "gap", "reasons"),
    [(5, 1000, ["many"]), (3, 1, ["no_back_off"]), (4, 1000, []), (2, 1, [])],
)
def test_tool_spans_are_counted_and_timed(count, gap, reasons):
    assert [finding.reason for finding in attempts(count, gap)] == reasons


def test_a_model_call_is_retried_too_often():
    [finding] = KIND.in_spans(
        otlp.root(), *(otlp.model(2 + n * 1000, user("Hi"), error=BUSY) for n in range(5))
    )
    assert finding.values["times"] == "4"


def test_the_model_asks_again_too_often():
    assert KIND.in_chat(user("Branches?"), calls("list_branches", {}, f"Error: {BUSY}") * 5)


def test_different_calls_are_no_retries():
    assert not attempts(5, 1, '{"page": N}')


def test_polling_is_no_retry():
    assert not KIND.in_chat(
        user("Ready?"), *(calls("get_export", {}, {"percent": n * 20}) for n in range(6))
    )
