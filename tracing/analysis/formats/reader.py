"""Read all the spans of one trace, in any order and any dialect, into a `Trace`."""

import structlog

from tracing.analysis.formats import genai, openinference, transcript
from tracing.analysis.formats.labels import LabelFinder
from tracing.analysis.formats.timeline import Timeline
from tracing.analysis.formats.tree import in_tree_order
from tracing.analysis.jsontext import as_text
from tracing.analysis.limits import MAX_SPANS_PER_TRACE
from tracing.analysis.spans import STATUS_ERROR, Span
from tracing.analysis.trace import Gap, Step, Trace

# A span that has the markers of several is read by the first.
DIALECTS = (openinference.DIALECT, genai.DIALECT)

_READERS = [(marker, dialect.read) for dialect in DIALECTS for marker in dialect.markers]
_LABELS = LabelFinder(DIALECTS)

log = structlog.get_logger()


def read_trace(spans: list[Span]) -> Trace:
    """`spans` are distinct, and all of one trace."""
    if any(span.record == "transcript" for span in spans):
        return transcript.read(transcript.fullest(spans))
    gaps: set[Gap] = {Gap.TOO_MANY_SPANS} if len(spans) > MAX_SPANS_PER_TRACE else set()
    tree = in_tree_order(spans)[:MAX_SPANS_PER_TRACE]
    steps = [_read_step(span, depth, gaps) for span, depth in tree]
    _demote_wrappers(steps)
    for index, step in enumerate(steps):
        step.index = index
    in_time = sorted(steps, key=lambda step: step.start_ns)
    timeline = Timeline()
    for order, step in enumerate(in_time):
        step.order = order
        if step.model:
            timeline.add_model_call(step, step.model)
    timeline.add_runs([step for step in in_time if step.type == "tool"])
    trace = Trace(
        id=spans[0].trace_id,
        labels=_LABELS.find([span for span, _ in tree], steps),
        steps=steps,
        conversation=timeline.entries,
        calls=timeline.calls,
        turns=timeline.turns,
        gaps=gaps,
        start_ns=min((step.start_ns for step in steps if step.start_ns), default=0),
        end_ns=max(step.end_ns for step in steps),
    )
    _claim_fresh_results(trace)
    _note_gaps(trace)
    return trace


def is_complete(span: Span) -> bool:
    """Whether this span's arrival means that its run is over."""
    return not span.parent_id


def _read_step(span: Span, depth: int, gaps: set[Gap]) -> Step:
    step = Step(
        id=span.span_id,
        type="other",
        name=span.name,
        parent_id=span.parent_id,
        start_ns=span.start_ns,
        end_ns=span.end_ns,
        error=_error(span) if span.status == STATUS_ERROR else None,
        depth=depth,
    )
    for marker, read in _READERS:
        if marker in span.attributes:
            try:
                read(span, step, gaps)
            except Exception:
                log.exception("span_unreadable", marker=marker)
                step.type, step.model = "other", None
                gaps.add(Gap.UNREADABLE_SPAN)
            break
    return step


def _error(span: Span) -> str:
    raised = next((event.attributes for event in span.events if event.name == "exception"), {})
    kind = as_text(raised.get("exception.type") or span.attributes.get("error.type")) or ""
    message = as_text(raised.get("exception.message")) or span.status_message
    kind = kind.rpartition(".")[2]
    return message if kind in message else f"{kind}: {message}".removesuffix(": ")


def _demote_wrappers(steps: list[Step]) -> None:
    """Two instrumentations can each record the same call; it counts once."""
    ancestors: list[Step] = []
    wrapped: dict[str, tuple[Step, list[Step]]] = {}
    for step in steps:
        while ancestors and ancestors[-1].depth >= step.depth:
            ancestors.pop()
        if step.type not in ("model", "tool", "agent"):
            continue
        outer = ancestors[-1] if ancestors else None
        if outer and outer.type == step.type and (step.model or outer.name == step.name):
            wrapped.setdefault(outer.id, (outer, []))[1].append(step)
        ancestors.append(step)
    for outer, inner in reversed(wrapped.values()):
        if outer.type == "agent":
            continue
        only = inner[0] if len(inner) == 1 else None
        if only and outer.model and outer.model.output and not (only.model and only.model.output):
            outer.model.usage = outer.model.usage or (only.model.usage if only.model else None)
            only.type, only.model = "other", None
        else:
            if only and only.model and outer.model:
                only.model.usage = only.model.usage or outer.model.usage
                only.model.tools = only.model.tools or outer.model.tools
            outer.type, outer.model = "other", None


def _claim_fresh_results(trace: Trace) -> None:
    """With only the model client instrumented, each call is a trace, and a tool's result is
    in none but the next one's input. There, and only there, it is news.
    """
    if len(trace.model_steps) != 1 or any(call.run for call in trace.calls):
        return
    step = trace.model_steps[0][0]
    for entry in reversed(trace.conversation):
        if entry.message.role == "tool":
            entry.step = step
        elif entry.step is not step:
            break


def _note_gaps(trace: Trace) -> None:
    if any(not call.history for _, call in trace.model_steps) or any(
        call.request and call.arguments is None and call.result is None for call in trace.calls
    ):
        trace.gaps.add(Gap.NO_CONTENT)
    if any(call.asked_at and not call.offered for call in trace.calls):
        trace.gaps.add(Gap.NO_SCHEMAS)
    if not trace.model_steps and not trace.calls:
        trace.gaps.add(Gap.UNKNOWN_DIALECT)
