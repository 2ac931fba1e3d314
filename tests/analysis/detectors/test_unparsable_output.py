import pytest

from tests.support import otlp
from tests.support.transcripts import answered, calls, diagnose, failures, says, user

SCHEMA = {
    "type": "object",
    "properties": {"due_date": {"type": "string"}},
    "required": ["due_date"],
}
STRUCTURED = {"type": "json_schema", "json_schema": {"name": "answer", "schema": SCHEMA}}


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ('```json\n{"loan_id": "L-10001"}\n```', "code_fence"),
        ('Sure! {"loan_id": "L-10001"}', "prose_around"),
        ('{"loan_id": "L-100', "cut_off"),
        ('{"loan_id": "L-10001"', "cut_off"),
        ('{"loan_id": "L-\n10001"}', "control_character"),
        ('["L-10001"]', "not_an_object"),
        ("null", "not_an_object"),
        ("", "empty"),
        ("{'loan_id': 'L-10001'}", "not_json"),
        ("[" * 5000, "too_deep"),
    ],
)
def test_it_names_why_arguments_do_not_parse(arguments, reason):
    verdict = diagnose(user("Due?"), calls("get_loan", arguments))
    assert [(finding.kind, finding.reason) for finding in verdict.findings] == [
        ("unparsable_output", reason)
    ]


def test_empty_arguments_suit_a_tool_that_takes_none():
    assert answered(user("Where?"), calls("list_branches", "", ["Central"])).findings == []


@pytest.mark.parametrize(
    ("output", "reason"),
    [
        ("It is due soon", "not_json"),
        ('{"dueDate": "x"}', "key_case"),
        ('{"due_date": 1}', "schema"),
    ],
)
def test_output_declared_as_json_must_fit(output, reason):
    verdict = diagnose(user("Due?"), says(output), response_format=STRUCTURED)
    assert verdict.root_cause.reason == reason


def test_a_retry_that_parses_recovers():
    verdict = diagnose(
        user("Due?"),
        says("soon"),
        user("JSON only"),
        says('{"due_date": "x"}'),
        response_format=STRUCTURED,
    )
    assert verdict.outcome == "recovered"


def test_a_parser_that_raised_blames_the_model_call_before_it():
    verdict = otlp.diagnose_spans(
        otlp.root(),
        otlp.model(2, user("Due?"), says("soon")),
        otlp.span(3, error="OutputParserException: Invalid json output"),
    )
    assert failures(verdict) == ["unparsable_output"]
    assert verdict.root_cause.step_id == f"{2:016x}"
