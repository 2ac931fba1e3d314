"""What one request body or one piece of a file turned out to hold."""

from collections import Counter

from msgspec import Struct

from tracing.analysis.limits import MAX_SPANS_PER_TRACE, TooLargeError
from tracing.analysis.spans import Span


class Batch(Struct):
    """The spans that could be read, and a message for each thing that could not."""

    spans: list[Span] = []
    problems: list[str] = []

    def extend(self, other: "Batch") -> None:
        self.spans += other.spans
        self.problems += other.problems


def check_trace_sizes(spans_per_trace: Counter[str]) -> None:
    for trace_id, count in spans_per_trace.most_common(1):
        if count > MAX_SPANS_PER_TRACE:
            raise TooLargeError(
                f"trace {trace_id} has {count:,} spans; the limit is {MAX_SPANS_PER_TRACE:,}"
            )
