"""Diagnose traces whose spans are at hand, and work out all that is stored of them."""

import gc
from collections.abc import Iterator
from itertools import repeat

from msgspec import Struct

from tracing.analysis import jsontext
from tracing.analysis.declared import Judgement
from tracing.analysis.diagnosis import Examined, diagnose_all, evidence_of
from tracing.analysis.evidence.record import Evidence
from tracing.analysis.findings import Verdict
from tracing.analysis.formats import transcript
from tracing.analysis.formats.reader import read_trace
from tracing.analysis.limits import MAX_ID_LENGTH, MAX_SPANS_PER_TRACE
from tracing.analysis.measures import Measures, measure
from tracing.analysis.opinions import Opinion
from tracing.analysis.pricing import spend_of
from tracing.analysis.project import Correction, ProjectFacts
from tracing.analysis.set_up import SetUp, set_up_of
from tracing.analysis.signs import signs_of, unrest_of
from tracing.analysis.spans import Span
from tracing.analysis.terms import index_terms
from tracing.analysis.text import excerpt
from tracing.analysis.trace import Trace
from tracing.clock import DAY, HOUR, SECOND, now_ms
from tracing.digest import session_writes
from tracing.storage import chunks, search
from tracing.storage.preambles import preamble_for
from tracing.storage.rows import TraceRow

LONG_WAIT_MS = 600 * SECOND  # of silence, after which a trace with no root counts as ended
_SPANS_TOGETHER = 300
_LEAST_WEIGHT = 8  # in spans: a new transcript has no count yet
_EARLIEST_MS = 1_262_304_000_000  # 2010: a time before this is a mistake of units
_LONGEST_TRACE_MS = 365 * DAY
_LABEL_LENGTH = 200


class Analysis(Struct, gc=False):
    verdict: Verdict
    terms: tuple[str, str | bytes]
    conversation_digests: list[int]
    writes: list[session_writes.WriteRow]
    measures: Measures
    set_up: SetUp


class Change(Struct, gc=False):
    """What to write for one trace, if its row is still `before`."""

    before: TraceRow | None
    after: TraceRow
    chunk: chunks.NewChunk | None = None
    replaces_chunks: bool = False
    analysis: Analysis | None = None
    feedback_id: int = 0  # of the latest that it took into account


class Ripe(Struct, gc=False):
    """A trace that is to be analysed now, with all that bears on its diagnosis."""

    change: Change
    stored: list[chunks.StoredChunk]
    stored_span_ids: set[str]
    new: list[Span]
    feedback: Judgement | None
    corrections: list[Correction]
    repeated_writes: set[int]
    opinion: Opinion | None


def analyse(ripe: list[Ripe], facts: ProjectFacts) -> None:
    """Fill in each one's change.

    A few traces go through each stage together. One by one they take a fifth longer, since the
    code of all the stages does not fit in the CPU's cache.
    """
    for some in _grouped(ripe):
        _analyse_together(some, facts)
        # A trace is full of cycles. Freed now, its memory is used again while it is still cached.
        gc.collect(1)


def _analyse_together(some: list[Ripe], facts: ProjectFacts) -> None:
    spans = [chunks.spans_in(each.stored) + each.new for each in some]
    evidence = list(map(_read, some, spans, repeat(facts)))
    writes = list(map(_writes, some, evidence))
    examined = zip(evidence, some, strict=True)
    verdicts = diagnose_all([Examined(e, r.corrections, r.opinion) for e, r in examined], facts)
    set_ups = list(map(set_up_of, evidence))
    terms = [search.encode(index_terms(each.trace)) for each in evidence]
    measures = list(map(measure, evidence, verdicts))
    for n, each in enumerate(some):
        digests = _conversation_digests(evidence[n].trace, verdicts[n])
        found = verdicts[n], terms[n], digests, writes[n], measures[n], set_ups[n]
        each.change.analysis = Analysis(*found)
        _summarise(each.change.after, spans[n], evidence[n], verdicts[n])
    for n, each in enumerate(some):
        _pack(each, spans[n], evidence[n].trace, set_ups[n])


def _grouped(ripe: list[Ripe]) -> Iterator[list[Ripe]]:
    """A large trace goes alone, so that only one is unpacked at a time."""
    some: list[Ripe] = []
    size = 0
    for each in ripe:
        own = max(each.change.after.span_count, _LEAST_WEIGHT)
        if some and size + own > _SPANS_TOGETHER:
            yield some
            some, size = [], 0
        some.append(each)
        size += own
    if some:
        yield some


def _read(ripe: Ripe, spans: list[Span], facts: ProjectFacts) -> Evidence:
    row, trace = ripe.change.after, read_trace(spans)
    if trace.has_ended != row.has_root:
        # A span with a remote parent is a root only until its caller turns out to send spans too.
        row.has_root = trace.has_ended
        row.ends_ms = None if row.has_root else now_ms() + LONG_WAIT_MS
    trace.feedback, trace.has_ended = ripe.feedback, row.ends_ms is None
    return evidence_of(trace, facts)


def _writes(ripe: Ripe, evidence: Evidence) -> list[session_writes.WriteRow]:
    found = session_writes.rows_of(ripe.change.after.project_id, evidence, ripe.repeated_writes)
    evidence.trace.repeated_writes = frozenset(each.write for each in found if each.repeated)
    return found


def _conversation_digests(trace: Trace, verdict: Verdict) -> list[int]:
    filed = [finding for finding in verdict.findings if finding.files_issue]
    if not (filed and trace.is_transcript):
        return []
    return transcript.conversation_digests(trace, filed[0].message_index or 0)


def _pack(ripe: Ripe, spans: list[Span], trace: Trace, set_up: SetUp) -> None:
    change, new, before, row = ripe.change, ripe.new, ripe.change.before, ripe.change.after
    has_stored = len(spans) > len(new)
    if trace.is_transcript:
        spans = _without_earlier_versions(spans)
    # Spans compress several times better together, so a finished trace becomes one chunk.
    finished = row.has_root and not (before and before.has_root)
    if has_stored and (finished or trace.is_transcript) and len(spans) <= MAX_SPANS_PER_TRACE:
        new, change.replaces_chunks = spans, True
    if new:
        change.chunk = chunks.chunk_of(new, preamble_for(row.project_id, set_up))
    if change.chunk and change.replaces_chunks:
        # With the ids of a transcript's earlier versions, in case those come again.
        ids = ripe.stored_span_ids | {span.span_id for span in ripe.new}
        change.chunk = change.chunk._replace(span_ids=" ".join(ids))


def count_spans(records: list[Span]) -> int:
    return sum(each.record in ("span", "step") for each in records)


def _without_earlier_versions(spans: list[Span]) -> list[Span]:
    fullest = transcript.fullest(spans)
    return [s for s in spans if s.record != "transcript" or not transcript.is_start_of(s, fullest)]


def _summarise(row: TraceRow, spans: list[Span], evidence: Evidence, verdict: Verdict) -> None:
    trace = evidence.trace
    row.unrest, row.signs = unrest_of(trace), signs_of(evidence, verdict)
    if len(spans) <= MAX_SPANS_PER_TRACE:
        row.span_count = count_spans(spans) if trace.is_otlp else len(trace.steps)
    row.analysed_ms, row.analysed_spans, row.due_ms = now_ms(), row.span_count, None
    set_start(row, trace.start_ns)
    row.clock_suspect = row.clock_suspect and bool(trace.start_ns or trace.is_otlp)
    duration = (trace.end_ns - trace.start_ns) // 10**6
    row.duration_ms = duration if trace.start_ns and 0 <= duration < _LONGEST_TRACE_MS else None
    main = verdict.main_finding
    row.outcome = verdict.outcome.value
    row.layer, row.kind, row.tool = (main.layer.value, main.kind, main.tool) if main else ("",) * 3
    row.title, row.model = excerpt(trace.title), trace.model[:_LABEL_LENGTH]
    for name in trace.labels.__struct_fields__:
        limit = MAX_ID_LENGTH if name.endswith("_id") else _LABEL_LENGTH
        setattr(row, name, getattr(trace.labels, name)[:limit])
    row.spend = jsontext.dumps(spend_of(call for _, call in trace.model_steps))
    usage = trace.usage
    row.input_tokens, row.output_tokens, row.cached_tokens = usage.input, usage.output, usage.cached


def set_start(row: TraceRow, start_ns: int) -> None:
    started_ms = start_ns // 10**6
    row.clock_suspect = not _EARLIEST_MS <= started_ms <= row.received_ms + HOUR
    row.started_ms = row.received_ms if row.clock_suspect else started_ms
