"""Each set-up in docs/stacks.md, with its real client, against `misstep serve`."""

import shutil

import pytest

from bench.servers import running_misstep
from tests.stacks import environments, stacks
from tests.stacks.stacks import STACKS


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with running_misstep(tmp_path_factory.mktemp("server")) as running:
        yield running


def test_every_snippet_belongs_to_a_stack():
    used = {heading for stack in STACKS.values() for heading in stack.sections}
    assert {heading for heading, blocks in stacks.documented().items() if blocks} == used


@pytest.mark.parametrize("name", STACKS)
def test_the_packages_that_the_page_names_are_pinned(name):
    stack = STACKS[name]
    assert set(stacks.set_up(stack).packages) <= set(environments.versions(stack.pins))


@pytest.mark.parametrize("name", STACKS)
def test_the_documented_set_up_shows_an_invalid_argument(server, name):
    stack, key = STACKS[name], server.new_key(name)
    if environments.is_node(stack.pins) and not shutil.which("npm"):
        pytest.skip("no Node.js: npm is not on the PATH")
    # The other variants are checked from their recordings, which is much faster.
    variant = stack.variants[0]
    turns = stacks.turns_of(variant, "invalid_argument")
    token = key["Authorization"].removeprefix("Bearer ")
    stacks.run(stack, variant, turns, "session-1", server.url, token)
    server.settle(key)

    (trace,) = server.get("/api/v1/traces", key)["results"]
    assert (trace["kind"], trace["session_id"]) == ("invalid_arguments", "session-1")
    (issue,) = server.get("/api/v1/issues", key)["results"]
    assert (issue["kind"], issue["tool"], issue["count"]) == ("invalid_arguments", "get_loan", 1)
