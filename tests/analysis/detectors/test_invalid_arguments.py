import pytest

from tests.support.transcripts import answered, calls, diagnose, says, tool, user

REFUSED = {"error": "bad request"}


@pytest.mark.parametrize(
    ("name", "arguments", "reason"),
    [
        ("get_loan", {}, "loan_id:required"),
        ("get_loan", {"loan_id": 10001}, "loan_id:type"),
        ("get_loan", {"loan_id": "昨天那个"}, "loan_id:pattern"),
        ("search_books", {"query": "x", "format": "vinyl"}, "format:enum"),
        ("search_books", {"query": "x", "author": "y"}, "author:additionalProperties"),
    ],
)
def test_it_names_the_field_and_the_rule(name, arguments, reason):
    cause = diagnose(user("?"), calls(name, arguments, REFUSED)).root_cause
    assert (cause.kind, cause.reason) == ("invalid_arguments", reason)
    assert reason.partition(":")[0] in cause.evidence


def test_arguments_that_the_tool_accepted_are_a_notice():
    verdict = answered(user("10001?"), calls("get_loan", {"loan_id": "10001"}, {"due": "05-01"}))
    assert (verdict.outcome, verdict.findings[0].level) == ("ok", "notice")


def test_a_corrected_call_recovers():
    verdict = diagnose(
        user("Loan 10001?"),
        calls("get_loan", {"loan_id": "10001"}, REFUSED),
        calls("get_loan", {"loan_id": "L-10001"}, {"due": "05-01"}),
        says("1 May."),
    )
    assert verdict.outcome == "recovered"


def test_the_fingerprint_holds_no_argument_value():
    first, second = (
        diagnose(user("?"), calls("get_loan", {"loan_id": value}, REFUSED)).root_cause
        for value in ("a", "b")
    )
    # A literal, since a change in it would split every stored issue.
    stored = "1:adc09c65a1822b7703bd5b59eaf2539b"
    assert first.fingerprint("librarian") == second.fingerprint("librarian") == stored


@pytest.mark.parametrize(
    ("schema", "good", "bad"),
    [
        ({"type": "STRING", "nullable": True}, None, 1),
        ({"type": "string", "pattern": "(?=x)"}, "y", 1),
        ({"type": "string", "$ref": "file:///no/such/schema.json"}, "y", 1),
        ({"type": "string", "required": True}, "y", 1),
        ({"anyOf": [{"type": "string", "maxLength": 2}, {"type": "null"}]}, None, "long"),
        ({"type": "string", "pattern": "^(a+)+$"}, "aaa", "a" * 5000 + "!"),
        ({"type": "string", "pattern": "^sk-"}, "[secret:0a1b2c3d]", "x"),
    ],
)
def test_schemas_as_providers_write_them_still_check_what_they_can(schema, good, bad):
    tools = [tool("get_x", field=schema)]
    assert diagnose(user("?"), calls("get_x", {"field": good}), tools=tools).findings == []
    assert diagnose(user("?"), calls("get_x", {"field": bad}), tools=tools).outcome == "failed"


def test_a_recursive_schema_is_checked_unless_that_would_take_for_ever():
    def branch(operator):
        return {
            "type": "object",
            "properties": {"left": {"$ref": "#/$defs/node"}, "op": {"const": operator}},
        }

    offered = tool("search", filter={"$ref": "#/$defs/node"})
    offered["function"]["parameters"]["$defs"] = {"node": {"anyOf": [branch("and"), branch("or")]}}
    outcomes, tree = {}, "bad leaf"
    for depth in range(1, 61):
        tree = {"left": tree, "op": "and"}
        if depth in (3, 60):
            outcomes[depth] = diagnose(
                user("?"), calls("search", {"filter": tree}), tools=[offered]
            ).outcome
    assert outcomes == {3: "failed", 60: "ok"}
