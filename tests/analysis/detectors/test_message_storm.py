import pytest

from tests.support.native import Kind

KIND = Kind("message_storm")


def sent(count, text="Still working on it.", to="lead", **fields):
    return [
        {"type": "message", "from_agent": "finder", "to_agent": to, "text": text, **fields}
    ] * count


def test_declared_progress_floods_the_lead():
    [finding] = KIND.in_steps(*sent(9, "Shelf", purpose="progress"))
    assert finding.values == {"agent": "lead", "count": "9"}


@pytest.mark.parametrize("text", ["Still working on it.", "正在处理中，请稍候。"])
def test_chatter_is_known_by_its_words(text):
    assert KIND.in_steps(*sent(9, text))


def test_a_few_messages_to_each_agent_are_fine():
    assert not KIND.in_steps(*sent(8), *sent(8, to="clerk"))


@pytest.mark.parametrize("purpose", ["task", "result", "blocker"])
def test_tasks_results_and_blockers_are_no_chatter(purpose):
    assert not KIND.in_steps(*sent(12, purpose=purpose))
