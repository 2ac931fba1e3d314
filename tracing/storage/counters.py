"""Hourly and daily counters: how they move, and how a time range reads them."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

from django.db.models import Q

from tracing.clock import DAY, HOUR
from tracing.models import IssueCount, OutcomeCount
from tracing.storage import bulk
from tracing.storage.rows import TraceRow


class Filed(NamedTuple):
    """A finding, as far as its issue's counters go."""

    issue_id: int
    trace_id: int
    started_ms: int
    recovered: bool


class Tally:
    """The net change of one transaction: what is new, minus what it replaces."""

    def __init__(self, project_id: int) -> None:
        self._project_id = project_id
        self._outcomes: dict[tuple[Any, ...], list[int]] = defaultdict(lambda: [0, 0])
        self._issues: dict[tuple[Any, ...], list[int]] = defaultdict(lambda: [0, 0, 0])

    def count_trace(self, row: TraceRow, sign: int) -> None:
        for period in (HOUR, DAY):
            start = row.started_ms - row.started_ms % period
            sums = self._outcomes[self._project_id, period, start, row.outcome, row.layer]
            sums[0] += sign
            sums[1] += sign * row.span_count

    def count_findings(self, findings: Iterable[Filed], sign: int) -> None:
        """Give all of a trace's filed findings at once."""
        recovered: dict[tuple[int, int, int], list[bool]] = defaultdict(list)
        for finding in findings:
            recovered[finding[:3]].append(finding.recovered)
        for (issue_id, _, started_ms), flags in recovered.items():
            for period in (HOUR, DAY):
                sums = self._issues[issue_id, period, started_ms - started_ms % period]
                sums[0] += sign * len(flags)
                sums[1] += sign
                sums[2] += sign * all(flags)

    def write(self) -> None:
        keys = ["project_id", "period_ms", "start_ms", "outcome", "layer"]
        bulk.add(OutcomeCount, keys, ["traces", "spans"], _changed(self._outcomes))
        by_period = _changed(self._issues)
        keys = ["issue_id", "period_ms", "start_ms"]
        bulk.add(IssueCount, keys, ["findings", "traces", "recovered"], by_period)
        totals: dict[int, list[int]] = defaultdict(lambda: [0, 0])
        for issue_id, period, _, findings, traces, _ in by_period:
            if period == DAY:
                totals[issue_id][0] += findings
                totals[issue_id][1] += traces
        seen = (
            "COALESCE((SELECT {}(started_ms) FROM tracing_finding "
            "WHERE issue_id = tracing_issue.id AND issue_id IS NOT NULL), {})"
        )
        bulk.run_many(
            "UPDATE tracing_issue SET count = count + %s, traces = traces + %s, "
            f"first_seen_ms = {seen.format('MIN', 'first_seen_ms')}, "
            f"last_seen_ms = {seen.format('MAX', 'last_seen_ms')} WHERE id = %s",
            [(*totals[pk], pk) for pk in sorted({key[0] for key in self._issues})],
        )


def _changed(sums: dict[tuple[Any, ...], list[int]]) -> list[tuple[Any, ...]]:
    return [(*key, *values) for key, values in sorted(sums.items()) if any(values)]


def since(start_ms: int, prefix: str = "") -> Q:
    """The fewest counter rows that cover all time from a whole hour on: hours, then days."""
    first_day = start_ms + -start_ms % DAY
    period, start = f"{prefix}period_ms", f"{prefix}start_ms"
    hours = {period: HOUR, f"{start}__gte": start_ms, f"{start}__lt": first_day}
    return Q(**hours) | Q(**{period: DAY, f"{start}__gte": first_day})
