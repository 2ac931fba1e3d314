"""Findings that need more than the spans at hand: a long silence, or another trace."""

import itertools
import time

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from tests.server.conftest import Api
from tests.support import otlp
from tests.support.transcripts import TEXT, calls, conversation, says, tool, user
from tracing.clock import SECOND, now_ms
from tracing.digest import worker
from tracing.digest.analyse import LONG_WAIT_MS
from tracing.models import SessionWrite, Trace
from tracing.reanalysis import reanalyse

TOOLS = [tool("create_hold", title=TEXT), tool("cancel_hold", hold_id=TEXT)]
START = int(time.time()) - 1000


def wait(api, ms):
    worker.end_silent(now_ms() + ms)
    api.wait_out_the_quiet()


def test_a_trace_with_no_root_ends_after_ten_silent_minutes(api):
    api.export(otlp.model(2, user("When do you open?"), says(" ")))
    wait(api, LONG_WAIT_MS - 5 * SECOND)
    assert (api.issues(), api.get("status")["pending"]) == ([], 0)
    wait(api, LONG_WAIT_MS)
    assert (api.issues(), api.get("status")["pending"]) == ([("empty_answer", 1)], 0)
    list(reanalyse(Trace.objects.all()))
    assert (api.issues(), Trace.objects.get().ends_ms) == ([("empty_answer", 1)], None)


def test_a_late_span_starts_the_wait_again_and_the_root_ends_it(api):
    api.export(otlp.model(2, user("When do you open?"), says(" ")))
    wait(api, LONG_WAIT_MS)
    api.export(otlp.span(3))
    api.wait_out_the_quiet()
    assert api.issues() == []
    api.export(otlp.root())
    assert (api.issues(), Trace.objects.get().ends_ms) == ([("empty_answer", 1)], None)


def hold(n, record=None):
    made = calls("create_hold", {"title": "Tusks"}, {"hold_id": record or f"H-1000{n}"}, f"c{n}")
    return user("Please reserve Tusks for me.") + made + says("It is reserved.")


def run(n, *parts, session_id="s"):
    parts = parts or [hold(n)]
    return conversation(
        *parts, tools=TOOLS, id=f"t{n}", session_id=session_id, started_at=START + n
    )


def duplicates(api):
    assert api.get("status")["pending"] == 0
    return sorted(api.found(kind="duplicate_write"))


@pytest.mark.parametrize("order", list(itertools.permutations([1, 2, 3])))
def test_later_traces_repeat_the_write_in_any_order_of_arrival(api, order):
    for n in order:
        api.send(run(n))
    assert duplicates(api) == ["t2", "t3"]


def test_writes_that_arrive_together_count_once_and_outlast_reanalysis(api):
    api.send(run(2), run(1))
    list(reanalyse(Trace.objects.all()))
    assert (duplicates(api), api.issues()) == (["t2"], [("duplicate_write", 1)])
    assert SessionWrite.objects.count() == 2


CANCELLED = user("Cancel it.") + calls("cancel_hold", {"hold_id": "H-10001"}, {"ok": True}, "x")


@pytest.mark.parametrize(
    "second",
    [
        run(2, session_id="another"),
        run(2, hold(2, record="H-10001")),
        run(2, hold(1), user("Thanks"), says("You are welcome.")),
        run(2, hold(1), CANCELLED, says("It is cancelled."), hold(2)),
    ],
    ids=["other session", "same record", "sent again", "undone between"],
)
def test_what_is_not_a_second_write(api, second):
    api.send(run(1))
    api.send(second)
    assert duplicates(api) == []


def test_a_transcript_sent_again_with_no_record_id_is_one_write(api):
    first = user("Reserve Tusks.") + calls("create_hold", {"title": "Tusks"}, {"ok": True})
    api.send(run(1, first), run(2, first, says("It is reserved.")))
    assert (duplicates(api), SessionWrite.objects.count()) == ([], 2)


def test_a_repeat_that_its_own_transcript_shows_counts_once(api):
    api.send(run(1), run(2, hold(1), hold(2)))
    assert api.issues() == [("duplicate_write", 1)]


def test_projects_and_traces_with_no_session_are_kept_apart(api):
    Api("other").send(run(1))
    api.send(run(2), run(3, session_id=""), run(4, session_id=""))
    assert duplicates(api) == []


def test_the_flag_is_taken_back_when_the_first_write_goes(api):
    api.send(run(1), run(2))
    api.send(run(1, user("Hi"), says("Hello"), user("When do you open?"), says("Soon"), user("Ok")))
    assert duplicates(api) == []


def test_queries_do_not_grow_with_the_writes(api):
    def queries_for(sessions):
        api.post(
            "/api/v1/traces",
            [
                run(n, session_id=f"s{each}") | {"id": f"{each}-{n}"}
                for each in sessions
                for n in (1, 2)
            ],
        )
        with CaptureQueriesContext(connection) as queries:
            worker.digest_next()
        return len(queries)

    queries_for(range(1))  # the first trace also names its counters
    assert queries_for(range(1, 2)) == queries_for(range(2, 60))


REMOTE = {"parentSpanId": "f" * 16, "flags": 0x301}


@pytest.mark.parametrize(
    ("flags", "issues"), [(0x301, [("empty_answer", 1)]), (0x101, []), (0x201, []), (0, [])]
)
def test_a_span_whose_parent_is_remote_is_the_root_once_the_trace_is_quiet(api, flags, issues):
    top = otlp.root(**REMOTE | {"flags": flags})
    api.export(otlp.model(2, user("When do you open?"), says(" ")), top)
    api.wait_out_the_quiet()
    assert (api.issues(), Trace.objects.get().ends_ms is None) == (issues, bool(issues))


def test_an_uncaught_error_is_seen_under_a_remote_parent(api):
    api.export(otlp.root(error="KeyError: 'due'", **REMOTE))
    api.wait_out_the_quiet()
    assert api.issues() == [("reported", 1)]


@pytest.mark.parametrize("top", [{}, REMOTE], ids=["its own root", "called by another"])
def test_a_tool_servers_span_does_not_end_the_trace_of_the_agent_that_called_it(api, top):
    messages = user("Branches?") + calls("list_branches", {}, "Central") + says("Central.")
    asked, ran, answered, _ = otlp.run_of(messages)
    api.export(otlp.span(9, parent=int(ran["spanId"], 16), flags=0x301))
    api.wait_out_the_quiet()
    api.export(asked, ran)
    api.wait_out_the_quiet()
    assert (api.issues(), Trace.objects.get().ends_ms is None) == ([], False)
    api.export(answered, otlp.root(**top))
    api.wait_out_the_quiet()
    assert (api.found(outcome="ok"), Trace.objects.get().ends_ms) == ([otlp.TRACE_ID], None)


def test_an_error_in_a_service_further_down_is_not_the_traces_own(api):
    api.export(otlp.span(9, error="KeyError: 'due'", **REMOTE), otlp.root())
    assert api.found(outcome="ok") == [otlp.TRACE_ID]
