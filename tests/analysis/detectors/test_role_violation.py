import pytest

from tests.support import otlp
from tests.support.native import Kind, answer, ran
from tests.support.transcripts import (
    LIBRARY,
    calls,
    says,
    tool,
    user,
)

KIND = Kind("role_violation")
WAIVE = calls("waive_fee", {})
OWNED = [tool("waive_fee") | {"agents": ["clerk"]}]


def called_by(agent):
    return KIND.in_steps(
        answer(WAIVE[0], agent=agent), ran("waive_fee", {}, "ok", agent=agent), tools=OWNED
    )


def test_the_definition_lists_other_agents():
    [finding] = called_by("finder")
    assert (finding.values["agent"], finding.values["owner"]) == ("finder", "clerk")


@pytest.mark.parametrize("agent", ["clerk", None])
def test_the_owner_or_an_unnamed_agent_may_call(agent):
    assert not called_by(agent)


def test_the_definition_is_on_a_span():
    assert KIND.in_spans(otlp.root(), otlp.model(2, user("Waive it."), WAIVE, tools=OWNED))


@pytest.mark.parametrize(("offered", "owners"), [(LIBRARY, ["clerk"]), ([tool("waive_fee")], [])])
def test_a_tool_that_only_another_agent_was_offered(offered, owners):
    found = KIND.in_spans(
        otlp.root(),
        otlp.span(2, {"openinference.span.kind": "AGENT", "agent.name": "clerk"}),
        otlp.model(3, user("Any fees?"), says("One."), tools=[tool("waive_fee")], parent=2),
        otlp.model(4, user("Waive it."), WAIVE, tools=offered),
    )
    assert [finding.values["owner"] for finding in found] == owners
