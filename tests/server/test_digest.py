import itertools
import time

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from hypothesis import given
from hypothesis import strategies as st

from bench import otlp_load
from tests.server.conftest import Api
from tests.support import otlp
from tests.support.recount import assert_counters_equal_a_recount
from tests.support.transcripts import bad_loan_id, calls, conversation, says, user
from tracing.analysis.spans import by_trace
from tracing.analysis.wire import otlp_json
from tracing.clock import SECOND, now_ms
from tracing.digest import analyse, filing, prepare, worker
from tracing.digest.commit import commit
from tracing.ingest import inbox
from tracing.models import Chunk, Count, InboxRow, IssueCount, Trace
from tracing.storage.counters import AMOUNT_COLUMNS

RECOVERING = conversation(
    user("When is L-10001 due?"),
    calls("get_loan", {"loan_id": "10001"}, {"error": "invalid value"}, "a"),
    calls("get_loan", {"loan_id": "L-10001"}, {"due": "walrus day"}, "b"),
    says("Soon."),
)["messages"]
SPANS = otlp.run_of(RECOVERING)
_names = itertools.count()


def everything(api):
    """All that is stored about a project, without its own ids."""
    counts = Count.objects.filter(facet__project=api.project).exclude(traces=0, n0=0)
    issues = IssueCount.objects.filter(issue__project=api.project).exclude(findings=0, traces=0)
    return {
        "trace": api.get(f"traces/{otlp.TRACE_ID}"),
        "status": api.get("status"),
        "issues": [{**issue, "id": None} for issue in api.get("issues")["results"]],
        "search": api.found(q="walrus"),
        "facets": sorted(
            counts.values_list("facet__name", "period_ms", "start_ms", "traces", *AMOUNT_COLUMNS)
        ),
        "counts": sorted(
            issues.values_list("period_ms", "start_ms", "findings", "traces", "recovered")
        ),
    }


@pytest.mark.slow
@given(
    order=st.permutations(SPANS + SPANS[:3]),
    cuts=st.lists(st.sampled_from(["", "", "request", "silence"]), min_size=9, max_size=9),
)
def test_order_batching_and_duplicates_change_nothing(order, cuts):
    at_once, in_pieces = Api(f"p{next(_names)}"), Api(f"p{next(_names)}")
    at_once.export(*SPANS)
    batch = []
    for span, cut in zip(order, cuts, strict=True):
        batch.append(span)
        if cut:
            in_pieces.export(*batch)
            batch = []
        if cut == "silence":
            in_pieces.wait_out_the_quiet()
    in_pieces.export(*batch)
    assert everything(in_pieces) == everything(at_once)


def test_a_trace_with_no_root_shows_at_once_and_is_analysed_after_ten_quiet_seconds(api):
    api.export(*SPANS[:2])
    assert (api.found(outcome="pending"), api.get("status")["pending"]) == ([otlp.TRACE_ID], 1)
    assert not worker.analyse_due(now_ms() + 9 * SECOND)
    assert worker.analyse_due(now_ms() + 10 * SECOND)
    assert (api.found(outcome="failed"), api.get("status")["pending"]) == ([otlp.TRACE_ID], 0)


def test_a_runaway_loop_shows_while_it_runs_at_growing_intervals(api, monkeypatch):
    start, looks = now_ms(), []
    for second in range(0, 300, 5):
        for module in (analyse, prepare, worker):
            monkeypatch.setattr(module, "now_ms", lambda at=start + second * SECOND + 500: at)
        api.export(otlp.span(second + 2))
        looks.append(Trace.objects.get().analysed_spans)
    assert 3 <= len(set(looks) - {0}) <= 5


def test_a_late_span_can_take_a_finding_back(api):
    messages = user("Loan 10001?") + calls("get_loan", {"loan_id": "10001"}, {"due": "05-01"})
    asked, ran, answered, root = otlp.run_of(messages + says("Soon."))
    api.export(asked, root)
    assert api.issues() == [("invalid_arguments", 1)]
    api.export(ran, answered)
    assert (api.issues(), api.found(outcome="ok")) == ([], [otlp.TRACE_ID])


def test_a_finished_trace_is_one_chunk(api):
    for span in SPANS:
        api.export(span)
    assert Chunk.objects.count() == 1


def test_a_change_prepared_from_an_old_revision_is_not_written(api):
    traces = by_trace(otlp_json.read(otlp.export(*SPANS)).spans)
    changes = prepare.prepare(api.project.pk, traces, now_ms(), False, False)
    api.export(*SPANS[:2])
    assert commit(api.project.pk, changes) == [otlp.TRACE_ID]
    assert api.get("status")["spans"] == 2


@pytest.mark.parametrize("start", [None, 1_700_000_000, 2**63 + 5])
def test_a_trace_with_no_believable_time_is_filed_under_its_arrival(api, start):
    api.export(otlp.root(startTimeUnixNano=start, endTimeUnixNano=start))
    row = Trace.objects.get()
    assert row.clock_suspect
    assert abs(row.started_ms - now_ms()) < 60 * SECOND


@pytest.mark.parametrize("ids", [("same", "same"), ("turn-1", "turn-2"), (None, None)])
@pytest.mark.parametrize("arrival", ["in order", "reversed", "together"])
def test_a_conversation_sent_again_longer_counts_each_finding_once(api, ids, arrival):
    short = bad_loan_id(id=ids[0])
    longer = conversation(
        short["messages"], user("Renew it"), calls("renew", {}, "Error: no"), id=ids[1]
    )
    batches = {
        "in order": [[short], [longer]],
        "reversed": [[longer], [short]],
        "together": [[short, longer]],
    }
    for batch in batches[arrival] * 2:
        api.send(*batch)
    assert sorted(api.issues()) == [("invalid_arguments", 1), ("unknown_tool", 1)]
    assert len(api.found()) == (1 if ids[0] == "same" else 2)


def test_separate_conversations_that_begin_alike_all_count(api):
    other = Api("other")
    other.send(bad_loan_id(id="a"))
    longer = conversation(bad_loan_id()["messages"], user("Thanks"), id="c")
    api.send(bad_loan_id(id="a", session_id="1"), bad_loan_id(id="b", session_id="1"), longer)
    assert (api.issues(), other.issues()) == (
        [("invalid_arguments", 3)],
        [("invalid_arguments", 1)],
    )


def test_past_the_cap_new_issues_share_one(api, monkeypatch):
    monkeypatch.setattr(filing, "MAX_ISSUES_PER_PROJECT", 2)
    for n in range(5):
        api.send(conversation(user("?"), calls(f"invented_{n}", {})))
    assert [count for _, count in api.issues()] == [3, 1, 1]


def send_load(api, traces, seed):
    spans = otlp_load.generate(traces, seed, days=3, end=time.time())
    for body, _ in otlp_load.batches(spans, 512):
        api.post("/v1/traces", body, "application/x-protobuf")


def test_counters_equal_a_recount(api):
    send_load(api, 200, seed=3)
    worker.work_until_idle()
    assert_counters_equal_a_recount()
    issues = api.get("issues")["results"]
    assert {issue["kind"] for issue in issues} >= {
        "invalid_arguments",
        "tool_error",
        "repeated_call",
    }
    for issue in issues:
        assert len(api.found(issue=issue["id"], limit=1000)) == issue["traces"]


def test_queries_do_not_grow_with_the_spans(api):
    send_load(api, 100, seed=4)
    worker.work_until_idle()  # makes the issues
    for row in Trace.objects.all():
        Trace.objects.filter(pk=row.pk).update(external_id=f"old-{row.pk}")
    send_load(api, 100, seed=4)
    with CaptureQueriesContext(connection) as queries:
        worker.digest_next()
    assert api.get("status")["traces"] == 200
    assert len(queries) < 30


def test_a_poisoned_row_is_set_aside_shown_and_replayed(api, browser, monkeypatch):
    real = inbox.spans_of

    def poisoned(row):
        spans = real(row)
        return 1 / 0 if spans[0].trace_id == "poison" else spans

    with monkeypatch.context() as patch:
        patch.setattr(inbox, "spans_of", poisoned)
        for name in ("before", "poison", "after"):
            api.post("/api/v1/traces", bad_loan_id(id=name))
        worker.work_until_idle()
    assert (sorted(api.found()), api.get("status")["set_aside"]) == (["after", "before"], 1)
    assert "Waiting for analysis: 0." in browser.get(api.page("/settings")).text
    assert "could not be processed" in browser.get(api.page()).text
    assert "ZeroDivisionError" in browser.get(api.page("/settings")).text
    browser.post(api.page("/replay"))
    worker.work_until_idle()
    assert (len(api.found()), InboxRow.objects.count()) == (3, 0)


def test_a_row_that_keeps_killing_its_worker_is_set_aside(api):
    api.post("/api/v1/traces", bad_loan_id())
    for _ in range(inbox.MAX_ATTEMPTS):
        assert len(inbox.lease()) == 1
        assert inbox.lease() == []
        inbox.end_leases()
    assert (inbox.lease(), InboxRow.objects.get().set_aside) == ([], True)


@pytest.mark.parametrize("spans_first", [True, False])
def test_a_transcript_under_the_id_of_spans_does_not_hide_them(api, spans_first):
    spans = otlp.run_of(bad_loan_id()["messages"])
    told = conversation(user("Hi"), says("Hello"), id=otlp.TRACE_ID, user_id="u1")
    sends = [lambda: api.export(*spans), lambda: api.send(told)]
    for send in sends if spans_first else reversed(sends):
        send()
    row = Trace.objects.get()
    assert (row.kind, row.span_count, row.user_id) == ("invalid_arguments", len(spans), "u1")
    assert_counters_equal_a_recount()


def test_a_transcript_gives_content_to_spans_that_have_none(api):
    api.export(otlp.root(), otlp.model(2, []))
    api.send(bad_loan_id() | {"id": otlp.TRACE_ID})
    assert Trace.objects.get().kind == "invalid_arguments"
    assert_counters_equal_a_recount()
