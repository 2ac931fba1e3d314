import json

import pytest
from django.db import connection

from tests.server.conftest import Api
from tests.support.transcripts import calls, conversation, says, user


@pytest.fixture
def stocked(api):
    escaped = json.dumps({"note": json.dumps("line one\n发票抬头")})
    api.send(
        conversation(user("Where is parcel SF-123456?"), says("At the Café Über."), id="english"),
        conversation(user("帮我查订单ＡＢ９９"), calls("list_branches", {}, escaped), id="chinese"),
    )
    Api("other").send(conversation(user("parcel 发票")))
    return api


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("PARCEL where", ["english"]),
        ("sf-123456", ["english"]),
        ("123456", ["english"]),
        ("café über", ["english"]),
        ("english", ["english"]),
        ("发票", ["chinese"]),
        ("票", ["chinese"]),
        ("发票抬头 one", ["chinese"]),
        ("订单ab99", ["chinese"]),
        ("list_branches", ["chinese"]),
        ("branches", ["chinese"]),
        ("票发", []),
        ("parcel 发票", []),
        ("\"parcel* '", ["english"]),
        ("parcel OR NOT", []),
        ("!:* &", []),
    ],
)
def test_search(stocked, query, expected):
    assert stocked.found(q=query) == expected


def test_replaced_text_leaves_the_index(api):
    api.send(conversation(user("walrus"), id="a"))
    api.send(conversation(user("penguin"), says("Hi"), id="a"))
    assert (api.found(q="walrus"), api.found(q="penguin")) == ([], ["a"])


def test_a_trace_with_more_terms_than_fit_keeps_its_words(api):
    ids = " ".join(f"{n:032x}" for n in range(60_000))
    api.send(conversation(user("walrus"), calls("list_branches", {}, ids), id="a"))
    assert api.found(q="walrus") == ["a"]


def test_a_kind_and_an_outcome_together(api):
    loan = calls("get_loan", {"loan_id": "L-10001"}, {"due": "soon"})
    api.send(
        conversation(user("L-10001?"), loan, loan, says("It is due soon."), id="twice"),
        conversation(user("L-10001?"), loan, loan, loan, loan, id="loop"),
    )
    found = {
        outcome: [
            t["id"] for t in api.get("traces", kind="repeated_call", outcome=outcome)["results"]
        ]
        for outcome in ("ok", "failed")
    }
    assert found == {"ok": ["twice"], "failed": ["loop"]}


def test_a_common_word_is_found_in_traces_of_every_age(api, monkeypatch):
    monkeypatch.setattr("tracing.filters._FEW_TRACES", 2)
    monkeypatch.setattr("tracing.storage.search._LISTED_TOGETHER", (1, 3, 6))
    api.send(*(conversation(user("penguin" if n == 4 else "walrus"), id=f"{n}") for n in range(9)))
    assert sorted(api.found(q="walrus")) == list("01235678")


def test_new_terms_are_found_after_a_merge_of_the_index(api, monkeypatch):
    monkeypatch.setattr("tracing.storage.search._BYTES_PER_MERGE", 1)
    api.send(conversation(user("walrus"), id="a"))
    assert api.found(q="walrus") == ["a"]
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute("SELECT gin_clean_pending_list('tracing_search')")
            assert cursor.fetchone() == (0,)
