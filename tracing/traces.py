"""Open traces, and say how many there are."""

from functools import lru_cache
from typing import NamedTuple

import msgspec
from django.db.models import Q, Sum

from tracing import models
from tracing.analysis.findings import Finding, Verdict
from tracing.analysis.formats import transcript
from tracing.analysis.formats.reader import read_trace
from tracing.analysis.spans import Span
from tracing.analysis.trace import Step, Trace
from tracing.data_policy import policy_of
from tracing.selection import Catalogue, Selection
from tracing.storage import chunks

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


def decode_finding(data: str) -> Finding:
    return _FINDING.decode(data)


# Someone who opens a trace goes on to click through its steps.
@lru_cache(maxsize=2)
def _read(trace_id: int, revision: int, received_ms: int) -> tuple[list[Span], Trace]:
    spans = chunks.spans_of(trace_id)
    return spans, read_trace(spans)


def status_of(project_id: int) -> Status:
    # In the order that work moves, so that nothing in transit is missed.
    inbox = models.InboxRow.objects.filter(project_id=project_id).aggregate(
        spans=Sum("span_count", default=0),
        aside=Sum("span_count", default=0, filter=Q(set_aside=True)),
    )
    waiting = models.Trace.objects.filter(due_ms__isnull=False).values_list("project_id", flat=True)
    unanalysed = sum(owner == project_id for owner in waiting)
    stored = next(iter(Selection(Catalogue(project_id)).totals("run")), {})
    policy = policy_of(project_id)
    return Status(
        stored.get("traces", 0) - policy.expired_traces,
        stored.get("spans", 0) - policy.expired_spans,
        inbox["spans"] + unanalysed,
        inbox["aside"],
    )
