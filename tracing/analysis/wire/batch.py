"""What one request body or one piece of a file turned out to hold."""

import time
from collections import Counter

from msgspec import Struct

from tracing.analysis import jsontext
from tracing.analysis.limits import MAX_SPANS_PER_TRACE, TooLargeError
from tracing.analysis.spans import Span


class Batch(Struct):
    """The spans that could be read, and a message for each thing that could not."""

    spans: list[Span] = []
    problems: list[str] = []
    ignored: int = 0  # log records that are not about a model call

    def add_log(self, decoded: Span) -> None:
        if record := _log_record(decoded):
            self.spans.append(record)
        else:
            self.ignored += 1

    def extend(self, other: "Batch") -> None:
        self.spans += other.spans
        self.problems += other.problems


def check_trace_sizes(spans_per_trace: Counter[str]) -> None:
    for trace_id, count in spans_per_trace.most_common(1):
        if count > MAX_SPANS_PER_TRACE:
            raise TooLargeError(
                f"trace {trace_id} has {count:,} spans; the limit is {MAX_SPANS_PER_TRACE:,}"
            )


def _log_record(span: Span) -> Span | None:
    """Finish a decoded log record. Only GenAI events that belong to a span are kept."""
    span.name = span.name or str(span.attributes.get("event.name", ""))
    if not (span.trace_id and span.parent_id and span.name.startswith("gen_ai.")):
        return None
    span.record, span.received_ns = "log", time.time_ns()
    content = [span.parent_id, span.name, span.start_ns, span.body, span.attributes]
    span.span_id = jsontext.digest(content)[:16]
    return span
