"""Issues ranked by the traces that they hit, and those that are rising."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from django.db.models import QuerySet

from dashboards.boards.panels import Figure
from dashboards.scope import Scope
from tracing.analysis.statistics import Rate, log_chance_of_as_many, percent
from tracing.clock import DAY, HOUR, now_ms
from tracing.models import Issue

_RISING = -7  # the logarithm of the chance that it is none; about one in a thousand
_LEAST_RISE = 1.5
_SPARKS = 40


@dataclass
class RankedIssue:
    issue: Issue
    traces: int
    recovered: int
    url: str
    users: int = 0
    sparks: list[int] = field(default_factory=list)


class Rise(NamedTuple):
    issue: Issue
    before: Figure
    now: Figure


def traces_in(scope: Scope) -> int:
    return sum(row["traces"] for row in scope.selection.totals("run"))


def _hit(scope: Scope, issue_ids: Iterable[int]) -> list[tuple[int, int, int]]:
    return scope.selection.sums("issue", issue_ids, ["issue_id"], ["traces", "recovered"])


def _seen_since(issues: QuerySet[Issue], since_ms: int) -> list[int]:
    return list(issues.filter(last_seen_ms__gte=since_ms).values_list("id", flat=True))


def ranked_issues(
    scope: Scope, issues: QuerySet[Issue], start: int, stop: int
) -> list[RankedIssue]:
    hit = _hit(scope, _seen_since(issues, scope.selection.since))
    ranking = sorted(hit, key=lambda row: (-row[1], row[0]))[start:stop]
    found = Issue.objects.select_related("assignee").in_bulk([row[0] for row in ranking])
    ranked = _with_users(scope, found, ranking)
    _add_sparks(scope, ranked)
    return list(ranked.values())


def figures_of(scope: Scope, issue: Issue) -> RankedIssue | None:
    """None if it hit no trace in the scope."""
    return _with_users(scope, {issue.pk: issue}, _hit(scope, [issue.pk])).get(issue.pk)


def _with_users(
    scope: Scope, issues: dict[int, Issue], ranking: list[tuple[int, int, int]]
) -> dict[int, RankedIssue]:
    ranked = {
        pk: RankedIssue(issues[pk], hit, got_past, scope.link(issue=pk))
        for pk, hit, got_past in ranking
    }
    for pk, users in scope.selection.users_hit(ranked):
        ranked[pk].users = users
    return ranked


def _add_sparks(scope: Scope, ranked: dict[int, RankedIssue]) -> None:
    """They have no labels, so a month of them can go by UTC days, which is 24 times cheaper."""
    since, now = scope.selection.since, now_ms()
    unit = HOUR if now - since < 10 * DAY else DAY
    step = unit * max(1, math.ceil((now - since) / unit / _SPARKS))
    first = since // step
    for each in ranked.values():
        each.sparks = [0] * (now // step - first + 1)
    groups = ["issue_id", f"start_ms / {step}"]
    for pk, position, traces in scope.selection.sums(
        "issue", ranked, groups, ["traces"], unit == HOUR
    ):
        sparks = ranked[pk].sparks
        sparks[min(position - first, len(sparks) - 1)] += traces


def rising_issues(
    scope: Scope, issues: QuerySet[Issue], most: int
) -> tuple[list[Rise], int | None]:
    """Against the previous period. If that has no traffic, the last third of the range is set
    against the rest, and its start is given too."""
    before, now, split = scope.previous, scope, None
    if not (earlier := traces_in(before)):
        since = scope.selection.since
        split = (since + (now_ms() - since) * 2 // 3) // HOUR * HOUR
        before, now = scope.between(since, split), scope.between(split)
        earlier = traces_in(before)
    later, ids = traces_in(now), _seen_since(issues, now.selection.since)
    old = Counter({pk: traces for pk, traces, _ in _hit(before, ids)})
    rates = {pk: (Rate(traces, later), Rate(old[pk], earlier)) for pk, traces, _ in _hit(now, ids)}
    chances = [
        (chance, pk)
        for pk, (new, was) in rates.items()
        if new.hit <= new.of
        and new.share >= _LEAST_RISE * was.share
        and (chance := log_chance_of_as_many(new, was)) < _RISING
    ]
    chosen = [pk for _, pk in sorted(chances)[:most]]
    found = Issue.objects.in_bulk(chosen)

    def figure(side: Scope, pk: int, rate: Rate) -> Figure:
        return Figure(percent(rate.share), side.link(issue=pk), rate.hit)

    return [
        Rise(found[pk], figure(before, pk, rates[pk][1]), figure(now, pk, rates[pk][0]))
        for pk in chosen
    ], split
