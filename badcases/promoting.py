"""Make many cases at once: from an issue, or as a project's first regression set."""

from collections.abc import Iterable
from contextlib import suppress
from itertools import accumulate, chain, zip_longest
from typing import NamedTuple

from accounts.models import User
from badcases import sets
from badcases.cases import change_case, create_case
from badcases.models import Case, RegressionSet
from badcases.replay.cut import decisions_of
from badcases.variety import most_varied
from tracing.analysis.findings import Outcome
from tracing.analysis.limits import BadInputError
from tracing.analysis.text import excerpt
from tracing.clock import DAY, now_ms
from tracing.models import Issue, Trace
from tracing.traces import latest_findings, open_trace

MOST_AT_ONCE = 50
STARTER_SIZE = 40
_STARTER_FAILURES = 24
_STARTER_LOOKED_AT = 600  # failures, of all issues together
_STARTER_ISSUES = 24
_EXAMPLES_LOOKED_AT = 100
_SPANS_OPENED = 5000
_GOOD_TRACES_LOOKED_AT = 200


class Example(NamedTuple):
    trace: Trace
    position: int | None = None  # of the finding; None for a good trace
    issue: Issue | None = None


class _Listed(NamedTuple):
    """An example whose trace is not loaded: most are only compared by title."""

    trace_id: int
    title: str
    position: int | None = None
    issue: Issue | None = None


def promote(issue: Issue, count: int, set_name: str, user: User | None) -> list[Case]:
    """Its most varied recent examples, but for those that a case already stands for."""
    taken = list(issue.cases.order_by("-id").values_list("title", flat=True)[:_EXAMPLES_LOOKED_AT])
    examples = _loaded(_examples([issue], _EXAMPLES_LOOKED_AT)[0])
    spans_before = accumulate((each.trace.span_count for each in examples), initial=0)
    opened = [
        each for each, spans in zip(examples, spans_before, strict=False) if spans < _SPANS_OPENED
    ]
    varied = most_varied(opened, _failing_request, count, taken)
    regression_set = sets.set_named(issue.project_id, set_name) if set_name else None
    made = _make_cases((each for each, is_duplicate in varied if not is_duplicate), user)
    if regression_set:
        sets.add_cases(regression_set, made, user)
    return made


def propose_starter(project_id: int) -> list[Example]:
    """Every recent issue in turn, and good traces that a fix must not break."""
    since = now_ms() - 7 * DAY
    issues = Issue.objects.filter(project_id=project_id, last_seen_ms__gte=since, count__gt=0)
    largest = list(issues.order_by("-count", "-id")[:_STARTER_ISSUES])
    each = min(_EXAMPLES_LOOKED_AT, _STARTER_LOOKED_AT // max(1, len(largest)))
    by_issue = [
        most_varied(own, _title, _STARTER_FAILURES) for own in _examples(largest, each, since)
    ]
    failures = list(filter(None, chain(*zip_longest(*by_issue))))
    good = Trace.objects.filter(project_id=project_id, outcome=Outcome.OK, started_ms__gte=since)
    newest = good.order_by("-started_ms").values_list("id", "title")[:_GOOD_TRACES_LOOKED_AT]
    fine = most_varied([_Listed(*row) for row in newest], _title, STARTER_SIZE)
    distinct = [pair for pair in failures if not pair[1]]
    ranked = [*distinct[:_STARTER_FAILURES], *fine, *distinct[_STARTER_FAILURES:], *failures]
    # Near-duplicates only fill what is left.
    chosen = dict.fromkeys(example for example, _ in sorted(ranked, key=lambda pair: pair[1]))
    return _loaded(list(chosen)[:STARTER_SIZE])


def fill_starter(regression_set: RegressionSet, examples: list[Example], user: User | None) -> None:
    """Its failures are not fixed yet, so they start as known ones, which do not block the gate."""
    had = set(
        Case.objects.filter(project_id=regression_set.project_id).values_list("id", flat=True)
    )
    made = _make_cases(examples, user)
    for case in made:
        if case.is_failure and case.pk not in had:
            change_case(case, {"must_pass": False}, user, event=None)
    sets.add_cases(regression_set, made, user)


def _make_cases(examples: Iterable[Example], user: User | None) -> list[Case]:
    """An example that holds nothing to replay is left out."""
    made = []
    for example in examples:
        with suppress(BadInputError):
            made.append(create_case(example.trace, example.position, user))
    return made


def _examples(issues: list[Issue], most: int, since_ms: int = 0) -> list[list[_Listed]]:
    latest = latest_findings([each.pk for each in issues], most, since_ms)
    return [
        list({row[0]: _Listed(*row, issue) for row in latest[issue.pk]}.values())
        for issue in issues
    ]


def _loaded(listed: list[_Listed]) -> list[Example]:
    traces = Trace.objects.in_bulk([each.trace_id for each in listed])
    return [Example(traces[pk], place, issue) for pk, _, place, issue in listed if pk in traces]


def _title(example: _Listed) -> str:
    return example.title


def _failing_request(example: Example) -> str:
    """In a conversation, the trace's title is only how it began."""
    opened = open_trace(example.trace)
    try:
        finding = opened.verdict.findings[example.position or 0]
        return excerpt(decisions_of(opened.trace, finding)[0].last_request)
    except (BadInputError, IndexError):
        return example.trace.title
