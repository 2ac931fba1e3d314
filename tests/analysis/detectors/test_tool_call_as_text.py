import pytest

from tests.support.native import Kind
from tests.support.transcripts import (
    calls,
    says,
    user,
)

KIND = Kind("tool_call_as_text")
ASK = user("Find Emma.")
SPELT = 'Action: search_books\nAction Input: {"query": "Emma"}'


@pytest.mark.parametrize(
    "text",
    [
        SPELT,
        '<tool_call>{"name": "search_books", "arguments": {"query": "Emma"}}</tool_call>',
        'search_books(query="Emma")',
        '工具：search_books\n参数：{"query": "Emma"}',
    ],
)
def test_a_call_is_spelt_out_and_nothing_runs(text):
    [finding] = KIND.in_chat(ASK, says(text))
    assert (finding.tool, finding.stands) == ("search_books", True)


def test_a_real_call_afterwards_recovers():
    [finding] = KIND.in_chat(
        ASK, says(SPELT), calls("search_books", {"query": "Emma"}, ["Emma"]), says("Found.")
    )
    assert finding.recovered


def test_the_text_was_parsed_and_run():
    assert not KIND.in_chat(ASK, says(SPELT), user("Observation: one copy"), says("One copy."))


@pytest.mark.parametrize("asked", ["Show me an example of a call.", "给我一个调用示例。"])
def test_the_user_asked_for_an_example(asked):
    assert not KIND.in_chat(user(asked), says(SPELT))


@pytest.mark.parametrize("text", ["I can use search_books for that.", 'print("Emma")'])
def test_a_mention_or_other_code_is_no_call(text):
    assert not KIND.in_chat(ASK, says(text))
