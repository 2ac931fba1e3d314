"""The numbers on the overview and the issue pages, all read from counters."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from django.db.models import Sum

from dashboards.periods import Period
from tracing.analysis.findings import Outcome
from tracing.clock import HOUR
from tracing.models import PENDING, Issue, IssueCount, OutcomeCount
from tracing.storage.counters import since


@dataclass
class Outcomes:
    totals: Counter[str] = field(default_factory=Counter)
    analysed_by_bucket: Counter[int] = field(default_factory=Counter)
    failed_by_layer: dict[str, Counter[int]] = field(default_factory=lambda: defaultdict(Counter))

    @property
    def all(self) -> int:
        return self.totals.total()

    @property
    def analysed(self) -> int:
        return self.all - self.totals[PENDING]

    @property
    def layers(self) -> list[tuple[str, int]]:
        """Each layer's failed traces, most first."""
        return Counter({k: v.total() for k, v in self.failed_by_layer.items()}).most_common()


@dataclass
class RankedIssue:
    issue: Issue
    traces: int
    recovered: int
    by_bucket: list[int]


def outcomes_in(project_id: int, period: Period) -> Outcomes:
    found = Outcomes()
    hours = OutcomeCount.objects.filter(
        project_id=project_id, period_ms=HOUR, start_ms__gte=period.start_ms, traces__gt=0
    )
    for start, outcome, layer, traces in hours.values_list(
        "start_ms", "outcome", "layer", "traces"
    ):
        found.totals[outcome] += traces
        if outcome != PENDING:
            found.analysed_by_bucket[period.bucket_of(start)] += traces
        if outcome == Outcome.FAILED:
            found.failed_by_layer[layer][period.bucket_of(start)] += traces
    return found


def traces_in(project_id: int, period: Period) -> int:
    counts = OutcomeCount.objects.filter(since(period.start_ms), project_id=project_id)
    return int(counts.aggregate(total=Sum("traces", default=0))["total"])


def ranked_issues(period: Period, start: int, stop: int, **filters: object) -> list[RankedIssue]:
    """The issues that hit most traces in the period. `filters` apply to the issue."""
    ranking = list(
        IssueCount.objects.filter(
            since(period.start_ms), issue__in=Issue.objects.filter(**filters).values("id")
        )
        .values_list("issue_id")
        .annotate(hit=Sum("traces"), got_past=Sum("recovered"))
        .filter(hit__gt=0)
        .order_by("-hit", "issue_id")[start:stop]
    )
    issues = Issue.objects.in_bulk([pk for pk, _, _ in ranking])
    ranked = {
        pk: RankedIssue(issues[pk], int(hit), int(got_past), [0] * len(period.edges))
        for pk, hit, got_past in ranking
    }
    hours = IssueCount.objects.filter(
        issue_id__in=list(ranked), period_ms=HOUR, start_ms__gte=period.start_ms
    )
    for pk, start_ms, traces in hours.values_list("issue_id", "start_ms", "traces"):
        ranked[pk].by_bucket[period.bucket_of(start_ms)] += traces
    return list(ranked.values())
