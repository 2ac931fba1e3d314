import pytest

from tests.support.native import Kind
from tests.support.transcripts import (
    calls,
    user,
)

KIND = Kind("no_progress")
ASK = user("Find me a whale novel.")


def searches(*results):
    queries = ("whale book", "sea story", "ocean tale", "harpoon saga")
    return [
        calls("search_books", {"query": query}, result)
        for query, result in zip(queries, results, strict=False)
    ]


@pytest.mark.parametrize("result", [[], ["Emma"]])
def test_four_wordings_bring_nothing_new(result):
    assert [finding.reason for finding in KIND.in_chat(ASK, *searches(*[result] * 4))] == ["stuck"]
    assert not KIND.in_chat(ASK, *searches(*[result] * 3))


def test_two_calls_alternate():
    [finding] = KIND.in_chat(ASK, *searches(["Emma"], ["Ulysses"]) * 2)
    assert finding.reason == "alternating"


def test_new_results_are_progress():
    assert not KIND.in_chat(ASK, *searches([], [], ["Emma"], ["Ulysses"]))


@pytest.mark.parametrize(
    ("field", "values"),
    [
        ("page", [1, 2, 3, 4]),
        ("loan_id", [f"L-1000{n}" for n in range(4)]),
        ("day", [f"2026-03-0{n}" for n in range(1, 5)]),
    ],
)
def test_paging_and_batches_are_fine(field, values):
    assert not KIND.in_chat(ASK, *(calls("list_loans", {field: value}, []) for value in values))
