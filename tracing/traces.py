"""Find and open traces, for pages and the API alike."""

from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import msgspec
from django.db.models import Q, QuerySet, Sum

from tracing import models
from tracing.analysis.findings import Finding, Verdict
from tracing.analysis.formats import transcript
from tracing.analysis.formats.reader import read_trace
from tracing.analysis.spans import Span
from tracing.analysis.terms import query_terms
from tracing.analysis.trace import Step, Trace
from tracing.clock import DAY
from tracing.storage import rows, search

_FINDING = msgspec.json.Decoder(Finding)
_MOST_TERMS = 200


@dataclass(frozen=True)
class TraceFilter:
    q: str = ""
    outcome: str = ""
    layer: str = ""
    kind: str = ""
    issue: int | None = None
    agent: str = ""
    model: str = ""
    environment: str = ""
    prompt_version: str = ""
    session_id: str = ""
    since: int | None = None
    until: int | None = None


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


def find_traces(project_id: int, wanted: TraceFilter) -> QuerySet[models.Trace]:
    columns = ("outcome", "layer", "agent", "model", "environment", "prompt_version", "session_id")
    period = Q()
    if wanted.since is not None:
        period &= Q(started_ms__gte=wanted.since)
    if wanted.until is not None:
        period &= Q(started_ms__lt=wanted.until)
    exact = {name: value for name in columns if (value := getattr(wanted, name))}
    traces = models.Trace.objects.filter(period, project_id=project_id, **exact)
    findings = models.Finding.objects.filter(period).values("trace_id")
    if wanted.kind:
        traces = traces.filter(id__in=findings.filter(project_id=project_id, kind=wanted.kind))
    if wanted.issue:
        traces = traces.filter(id__in=findings.filter(issue_id=wanted.issue, counted=True))
    if query := wanted.q.strip():
        terms = query_terms(query)[:_MOST_TERMS]
        by_id = traces.filter(external_id=query)
        traces = traces.filter(id__in=search.matching(terms)) if terms else by_id
    return traces


def open_trace(row: models.Trace) -> Opened:
    spans, trace = _read(row.pk, row.revision, row.received_ms)
    return Opened(row, spans, trace, *verdict_of(row))


def verdict_of(row: models.Trace) -> tuple[Verdict, list[int | None]]:
    """The stored verdict, and the issue that each finding is filed under."""
    stored = list(row.findings.order_by("position").values_list("data", "issue_id"))
    return Verdict([decode_finding(data) for data, _ in stored]), [issue for _, issue in stored]


def decode_finding(data: str) -> Finding:
    return _FINDING.decode(data)


# Someone who opens a trace goes on to click through its steps.
@lru_cache(maxsize=2)
def _read(trace_id: int, revision: int, received_ms: int) -> tuple[list[Span], Trace]:
    spans = rows.unpack_chunks(rows.find_chunks([trace_id])[trace_id])
    return spans, read_trace(spans)


def status_of(project_id: int) -> Status:
    # In the order that work moves, so that nothing in transit is missed.
    inbox = models.InboxRow.objects.filter(project_id=project_id).aggregate(
        spans=Sum("span_count", default=0),
        aside=Sum("span_count", default=0, filter=Q(set_aside=True)),
    )
    waiting = models.Trace.objects.filter(due_ms__isnull=False).values_list("project_id", flat=True)
    unanalysed = sum(owner == project_id for owner in waiting)
    stored = models.OutcomeCount.objects.filter(project_id=project_id, period_ms=DAY).aggregate(
        all_traces=Sum("traces", default=0), all_spans=Sum("spans", default=0)
    )
    return Status(
        int(stored["all_traces"]),
        int(stored["all_spans"]),
        inbox["spans"] + unanalysed,
        inbox["aside"],
    )
