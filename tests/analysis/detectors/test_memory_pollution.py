import pytest

from tests.support.native import Kind, answer, memory

KIND = Kind("memory_pollution")


def reasons(key, value, **fields):
    return [
        finding.reason for finding in KIND.in_steps(memory(key, value, operation="write", **fields))
    ]


def recalled(count):
    return [*(memory(f"fact {n}", "x") for n in range(count)), answer("Hello.")]


def test_a_long_term_write_needs_a_source():
    assert reasons("branch", "Central") == ["no_source"]
    assert reasons("branch", "Central", source="user") == []


@pytest.mark.parametrize("value", ["Is on the bus right now", "用户今天心情不好"])
def test_a_passing_state_is_kept_for_good(value):
    assert reasons("note", value, source="user") == ["passing_state"]


@pytest.mark.parametrize("fields", [{"memory_type": "short_term"}, {"expires_at": "2099-01-01"}])
def test_a_memory_that_will_go_is_fine(fields):
    assert reasons("note", "Is on the bus right now", **fields) == []


def test_six_memories_in_one_prompt_are_a_notice():
    assert [finding.level for finding in KIND.in_steps(*recalled(6))] == ["notice"]


def test_five_for_each_prompt_are_fine():
    assert not KIND.in_steps(*recalled(5), *recalled(5))
