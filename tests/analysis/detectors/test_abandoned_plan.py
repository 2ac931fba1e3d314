import pytest

from tests.support.native import Kind, answer

KIND = Kind("abandoned_plan")


def plan(*items):
    return {"type": "plan", "items": list(items)}


HALF = plan({"title": "Renew", "status": "done"}, {"title": "Send receipt", "status": "pending"})


@pytest.mark.parametrize("text", ["All done.", "全部完成了。"])
def test_completion_with_an_item_undone(text):
    [finding] = KIND.in_steps(HALF, answer(text))
    assert "Send receipt" in finding.evidence


def test_the_agents_own_verdict_reports_completion():
    assert KIND.in_steps(HALF, verdict={"ok": True})
    assert not KIND.in_steps(HALF, verdict={"ok": False})


def test_a_third_rewrite_is_too_many():
    plans = [plan(f"Try branch {name}") for name in "ABCD"]
    assert [finding.reason for finding in KIND.in_steps(*plans)] == ["replans"]
    assert not KIND.in_steps(*plans[:3])


def test_dropping_finished_items_is_no_rewrite():
    assert not KIND.in_steps(*(plan(*"abcde"[n:]) for n in range(5)))


@pytest.mark.parametrize("text", ["I could not send the receipt.", "抱歉，收据未能发送。"])
def test_owning_up_is_fine(text):
    assert not KIND.in_steps(HALF, answer(text))


def test_items_with_no_status_are_not_judged():
    assert not KIND.in_steps(plan("Renew", "Send receipt"), answer("All done."))


def test_titled_items_with_no_status_are_not_judged():
    assert not KIND.in_steps(plan({"title": "Renew"}), answer("All done."))


def test_the_last_version_of_the_plan_counts():
    done = plan(*(item | {"status": "done"} for item in HALF["items"]))
    assert not KIND.in_steps(HALF, done, answer("All done."))
