import pytest

from tests.support.native import Kind
from tests.support.transcripts import (
    calls,
    says,
    user,
)

KIND = Kind("parroting")
ENGLISH = "The Central branch is closed for repairs until the end of the month."


@pytest.mark.parametrize("text", [ENGLISH, "中心图书馆因为维修暂停开放，预计本月底恢复正常服务。"])
@pytest.mark.parametrize("source", ["tool", "user", "self"])
def test_a_near_copy_is_a_notice(source, text):
    before = {
        "tool": user("Open?") + calls("list_branches", {}, text),
        "user": user(text),
        "self": user("Open?") + says(text) + user("Why?"),
    }
    [finding] = KIND.in_chat(before[source], says(text[:-1] + "!"))
    assert (finding.level, finding.reason) == ("notice", source)


@pytest.mark.parametrize("asked", ["Give me the notice word for word.", "请把公告原文给我。"])
def test_the_user_asked_for_it(asked):
    assert not KIND.in_chat(user(asked), calls("list_branches", {}, ENGLISH), says(ENGLISH))


def test_a_short_reply_may_echo():
    assert not KIND.in_chat(user("Good morning!"), says("Good morning!"))


def test_its_own_words_are_fine():
    assert not KIND.in_chat(
        user(ENGLISH), says("Thanks for the news. You can use the Harbour branch in the meantime.")
    )
