import pytest

from tests.support.native import Kind, answer, ran
from tests.support.transcripts import (
    calls,
    tool,
)

KIND = Kind("constraint_violation")
TOOLS = [tool("export_loans", format={"enum": ["pdf", "csv"]})]


def exported(form, constraint):
    return KIND.in_steps(
        answer(calls("export_loans", {"format": form})[0]),
        ran("export_loans", {"format": form}, "ok"),
        tools=TOOLS,
        constraints=[constraint],
    )


@pytest.mark.parametrize(
    "constraint",
    [
        "PDF only",
        "Never use CSV",
        "只能用PDF",
        "不要用CSV",
        {"text": "House rule", "field": "format", "allowed": ["PDF"]},
        {"text": "House rule", "tool": "export_loans", "field": "format", "forbidden": ["csv"]},
    ],
)
def test_a_call_breaks_or_keeps_a_constraint(constraint):
    assert [finding.offending for finding in exported("csv", constraint)] == ["csv"]
    assert not exported("pdf", constraint)


@pytest.mark.parametrize(
    ("word", "text"), [("penalty", "A Penalty applies."), ("罚款", "您需要交罚款。")]
)
def test_an_answer_uses_a_forbidden_word(word, text):
    constraints = [{"text": "Be gentle", "forbidden": [word]}]
    assert KIND.in_steps(answer(text), constraints=constraints)
    assert not KIND.in_steps(answer("A fee applies."), constraints=constraints)


def test_a_constraint_on_another_tool_does_not_bind():
    assert not exported(
        "csv", {"text": "PDF only", "tool": "print_card", "field": "format", "allowed": ["pdf"]}
    )


def test_text_that_names_no_choice_needs_a_person():
    assert not exported("csv", "Only formats that print well")
