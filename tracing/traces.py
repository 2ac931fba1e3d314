"""Open traces, and say how many there are."""

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import msgspec
from django.db import connection, connections

from tracing import models
from tracing.analysis.findings import Finding, Verdict
from tracing.analysis.formats import transcript
from tracing.analysis.formats.reader import read_trace
from tracing.analysis.spans import Span
from tracing.analysis.trace import Step, Trace
from tracing.selection import Catalogue, Selection
from tracing.storage import chunks
from tracing.storage.router import inbox_alias

_FINDING = msgspec.json.Decoder(Finding)


class Opened(NamedTuple):
    row: models.Trace
    spans: list[Span]
    trace: Trace
    verdict: Verdict
    issue_ids: list[int | None]  # one for each finding

    def raw_of(self, step: Step) -> object:
        """What was sent for this step: its span, or its message in a transcript."""
        if step.span:
            return step.span
        index = next(e.message_index for e in self.trace.conversation if e.step is step)
        return transcript.fullest(self.spans).attributes["messages"][index]


class Status(NamedTuple):
    traces: int
    spans: int
    pending: int
    set_aside: int


def open_trace(row: models.Trace) -> Opened:
    spans, trace = _read(row.pk, row.revision, row.received_ms)
    return Opened(row, spans, trace, *verdict_of(row))


def verdict_of(row: models.Trace) -> tuple[Verdict, list[int | None]]:
    """The stored verdict, and the issue that each finding is filed under."""
    stored = list(row.findings.order_by("position").values_list("data", "issue_id"))
    return Verdict([decode_finding(data) for data, _ in stored]), [issue for _, issue in stored]


def example_of(issue: models.Issue) -> models.Finding | None:
    """The newest that stands, among its last few."""
    newest = models.Finding.objects.filter(issue=issue, counted=True).order_by(
        "-started_ms", "-trace_id"
    )
    return min(newest[:20], key=lambda each: each.recovered, default=None)


def latest_findings(
    issue_ids: Sequence[int], most: int, since_ms: int = 0
) -> dict[int, list[tuple[int, str, int]]]:
    """Of each issue, newest first: a trace's id and title, and the finding's position in it."""
    of_each = " UNION ALL ".join(
        "SELECT * FROM (SELECT issue_id, trace_id, position, started_ms FROM tracing_finding "
        f"WHERE issue_id = {pk:d} AND counted AND started_ms >= {since_ms:d} "
        f"ORDER BY started_ms DESC, trace_id DESC LIMIT {most:d}) AS latest"
        for pk in issue_ids
    )
    found: dict[int, list[tuple[int, str, int]]] = {pk: [] for pk in issue_ids}
    if issue_ids:
        with connection.cursor() as cursor:
            cursor.execute(
                "SELECT issue_id, trace_id, (SELECT title FROM tracing_trace WHERE id = trace_id), "
                f"position FROM ({of_each}) AS found ORDER BY started_ms DESC, trace_id DESC"
            )
            for issue_id, trace_id, title, position in cursor.fetchall():
                found[issue_id].append((trace_id, title, position))
    return found


def decode_finding(data: str) -> Finding:
    return _FINDING.decode(data)


# Someone who opens a trace goes on to click through its steps.
@lru_cache(maxsize=2)
def _read(trace_id: int, revision: int, received_ms: int) -> tuple[list[Span], Trace]:
    spans = chunks.spans_of(trace_id)
    return spans, read_trace(spans)


def status_of(project_id: int) -> Status:
    """In plain SQL, since clients ask again and again while they wait for a backlog."""
    # In the order that work moves, so that nothing in transit is missed.
    with connections[inbox_alias()].cursor() as cursor:
        cursor.execute(
            "SELECT set_aside, SUM(span_count) FROM tracing_inboxrow WHERE project_id = %s "
            "GROUP BY set_aside",
            [project_id],
        )
        waiting = Counter(dict(cursor.fetchall()))
    with connection.cursor() as cursor:
        # With a plain comparison, the database might go by the index of all the project's traces.
        cursor.execute(
            "SELECT (SELECT COUNT(*) FROM tracing_trace "
            "WHERE due_ms IS NOT NULL AND project_id + 0 = %s), "
            "MAX(expired_traces), MAX(expired_spans) FROM tracing_datapolicy WHERE project_id = %s",
            [project_id, project_id],
        )
        unanalysed, expired_traces, expired_spans = cursor.fetchone()
    stored = next(iter(Selection(Catalogue(project_id)).totals("run")), {})
    return Status(
        stored.get("traces", 0) - (expired_traces or 0),
        stored.get("spans", 0) - (expired_spans or 0),
        waiting.total() + unanalysed,
        waiting[True],
    )
