from tests.support.native import Kind
from tests.support.transcripts import (
    calls,
    says,
    user,
)

KIND = Kind("oversized_result")


def listed(size, request="Branches?"):
    return KIND.in_chat(user(request), calls("list_branches", {}, "shelf " * size), says("Many."))


def test_one_result_takes_most_of_a_large_prompt():
    [finding] = listed(5000)
    assert (finding.level, finding.tool) == ("notice", "list_branches")


def test_a_small_prompt_has_room():
    assert not listed(500)


def test_a_large_result_in_a_far_larger_prompt():
    assert not listed(5000, request="word " * 20_000)
