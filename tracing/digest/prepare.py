"""Work out what new spans do to their traces. This is the CPU work, done in no transaction."""

from msgspec.structs import replace

from tracing.analysis.formats.reader import is_complete
from tracing.analysis.spans import Span
from tracing.analysis.text import excerpt
from tracing.clock import SECOND, now_ms
from tracing.digest import session_writes
from tracing.digest.analyse import LONG_WAIT_MS, Change, Ripe, analyse, count_spans, set_start
from tracing.storage import chunks, rows
from tracing.storage.rows import TraceRow
from tracing.tuning import facts_of

QUIET_MS = 10 * SECOND
_QUIET_AFTER_ROOT_MS = SECOND
_FIRST_LOOK_MS = 30 * SECOND  # at a trace that is never quiet; the interval then doubles
_SMALL_TRACE = 500  # spans; up to this, each late span is analysed at once


def prepare(
    project_id: int,
    incoming: dict[str, list[Span]],
    received_ms: int,
    analyse_now: bool,
    is_live: bool,
) -> list[Change]:
    stored = rows.find_rows(project_id, incoming)
    known = chunks.find_span_ids(row.id for row in stored.values())
    expired = chunks.find_expired_span_ids(project_id, incoming)
    planned: list[tuple[Change, list[Span], bool]] = []
    for external_id, spans in incoming.items():
        before = stored.get(external_id)
        if seen := expired[external_id] | (known[before.id] if before else set()):
            spans = [span for span in spans if span.span_id not in seen]
        if spans or (before and analyse_now and before.due_ms is not None):
            after = before or TraceRow(
                project_id=project_id,
                external_id=external_id,
                received_ms=received_ms,
                started_ms=received_ms,
            )
            change = Change(before, _with_spans(after, spans))
            change.after.is_live = is_live if spans else after.is_live
            planned.append((change, spans, analyse_now or _is_ripe(change, spans)))
    revised = [change.before.id for change, _, ripe in planned if ripe and change.before]
    old, corrections = chunks.find(revised), rows.find_corrections(revised)
    repeated = session_writes.find_repeated(revised)
    feedback, opinions = rows.find_feedback(project_id, incoming), rows.find_opinions(revised)
    ready = []
    for change, spans, ripe in planned:
        change.feedback_id, judgement = feedback.get(change.after.external_id, (0, None))
        if ripe:
            pk = change.after.id
            said = judgement, corrections.get(pk, []), repeated.get(pk, set()), opinions.get(pk)
            ready.append(Ripe(change, old[pk], known[pk], spans, *said))
        else:
            _defer(change, spans)
    analyse(ready, facts_of(project_id))
    return [change for change, _, _ in planned]


def _with_spans(row: TraceRow, spans: list[Span]) -> TraceRow:
    has_root = row.has_root or any(map(is_complete, spans))
    ends_ms = now_ms() + LONG_WAIT_MS if spans else row.ends_ms
    return replace(
        row,
        revision=row.revision + 1,
        span_count=row.span_count + count_spans(spans),
        has_root=has_root,
        ends_ms=None if has_root else ends_ms,
    )


def _is_ripe(change: Change, spans: list[Span]) -> bool:
    before, after = change.before, change.after
    if before is None or not before.has_root or spans[0].record == "transcript":
        return after.has_root
    return after.span_count <= max(_SMALL_TRACE, 2 * before.analysed_spans)


def _defer(change: Change, spans: list[Span]) -> None:
    row = change.after
    last_look = row.analysed_ms or row.received_ms
    latest = last_look + max(_FIRST_LOOK_MS, last_look - row.received_ms)
    row.due_ms = min(latest, now_ms() + (_QUIET_AFTER_ROOT_MS if row.has_root else QUIET_MS))
    change.chunk = chunks.chunk_of(spans)
    if change.before is None:
        first = min(spans, key=lambda span: span.start_ns)
        row.title = excerpt(first.name)
        set_start(row, first.start_ns)
