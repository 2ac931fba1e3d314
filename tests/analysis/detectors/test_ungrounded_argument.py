import pytest

from tests.support.native import Kind
from tests.support.transcripts import (
    TEXT,
    answered,
    calls,
    failures,
    tool,
    user,
)

KIND = Kind("ungrounded_argument")


def called(arguments, asked="Please see to it.", name="update_reader", **fields):
    return KIND.in_chat(user(asked), calls(name, arguments, {"ok": True}), **fields)


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("hold_id", "H-77412"),
        ("account", "88451207"),
        ("email", "desk@branch.example"),
        ("hold_id", "<hold id>"),
        ("hold_id", "【预约编号】"),
    ],
)
def test_a_value_from_nowhere(field, value):
    [finding] = called({field: value})
    assert (finding.reason, finding.offending) == (field, value)


@pytest.mark.parametrize("asked", ["It is H-77412.", "it's h 77412", "编号是７７４１２"])
def test_the_user_gave_it_in_some_spelling(asked):
    assert not called({"hold_id": "H-77412"}, asked)


@pytest.mark.parametrize(("order", "count"), [(1, 0), (-1, 1)])
def test_only_an_earlier_result_is_a_source(order, count):
    steps = [
        calls("list_holds", {}, ["H-77412"]),
        calls("cancel_hold", {"hold_id": "H-77412"}, "ok"),
    ]
    assert len(KIND.in_chat(user("Cancel my hold."), *steps[::order])) == count


def test_it_is_put_together_from_known_parts():
    assert not called({"shelf_id": "417-2290"}, "Aisle 417, and the slot is 2290.")


def test_the_call_creates_the_value():
    assert not called({"coupon_id": "READ-48213"}, name="create_coupon")


def test_it_is_the_schemas_default():
    assert not called(
        {"branch_id": "B-10442"},
        tools=[tool("update_reader", branch_id=TEXT | {"default": "B-10442"})],
    )


def test_ids_inside_a_range_that_the_user_gave_are_grounded():
    def found(loan_id):
        asked = user("Check L-10001 to L-10024")
        return failures(answered(asked, calls("get_loan", {"loan_id": loan_id}, {"due": "soon"})))

    assert (found("L-10013"), found("L-10025")) == ([], ["ungrounded_argument"])
