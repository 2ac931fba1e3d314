"""Which traces of a session hold tokens of their own."""

from itertools import pairwise

from tracing.analysis.trace import Trace
from tracing.models import Trace as TraceRow
from tracing.traces import open_trace


def without_resent(rows: list[TraceRow]) -> list[TraceRow]:
    """Leave out each transcript whose model calls, usage included, the next one repeats."""
    return [
        row
        for row, following in pairwise(rows)
        # A transcript has no duration, so most rows are settled without opening them.
        if row.duration_ms
        or not 0
        < row.input_tokens + row.output_tokens
        <= following.input_tokens + following.output_tokens
        or not _repeats(open_trace(following).trace, open_trace(row).trace)
    ] + rows[-1:]


def _repeats(later: Trace, earlier: Trace) -> bool:
    if not (later.is_transcript and earlier.is_transcript):
        return False
    start, whole = (
        [(call.output, call.usage) for _, call in trace.model_steps] for trace in (earlier, later)
    )
    return (
        len(start) < len(whole)
        and whole[: len(start)] == start
        and any(usage for _, usage in start)
    )
