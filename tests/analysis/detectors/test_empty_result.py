import pytest

from tests.support.native import Kind
from tests.support.transcripts import (
    calls,
    tool,
    user,
)

KIND = Kind("empty_result")


@pytest.mark.parametrize(
    "result", [[], {"results": [], "total": 0}, "No results found.", "未找到相关结果"]
)
def test_a_lookup_with_nothing_in_it_is_a_notice(result):
    [finding] = KIND.in_chat(user("Emma?"), calls("search_books", {"query": "Emma"}, result))
    assert (finding.level, finding.tool) == ("notice", "search_books")


@pytest.mark.parametrize("result", [{"results": ["Emma"], "warnings": []}, "Error: timed out"])
def test_data_or_an_error_is_not_empty(result):
    assert not KIND.in_chat(user("Emma?"), calls("search_books", {"query": "Emma"}, result))


@pytest.mark.parametrize("name", ["cancel_hold", "think"])
def test_writes_and_scratchpads_need_return_nothing(name):
    assert not KIND.in_chat(user("Go on."), calls(name, {}, []), tools=[tool(name)])
