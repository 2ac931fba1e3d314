import pytest

from tests.support.native import Kind
from tests.support.transcripts import (
    calls,
    says,
    user,
)

KIND = Kind("vague_failure")


def told(text, result="Error: 503 Service Unavailable"):
    return KIND.in_chat(user("Branches?"), calls("list_branches", {}, result), says(text))


@pytest.mark.parametrize(
    "text", ["Sorry, the system is busy. Please try again later.", "系统繁忙，请稍后再试。"]
)
def test_only_try_later_is_a_notice(text):
    assert [finding.level for finding in told(text)] == ["notice"]


@pytest.mark.parametrize(
    "text",
    [
        "The branch directory is down. Try again later, or ask at the front desk.",
        "分馆目录暂时打不开，请稍后再试，或到服务台咨询。",
    ],
)
def test_it_says_what_failed_or_what_to_do(text):
    assert not told(text)


def test_nothing_failed():
    assert not told("Please try again later.", ["Central"])
