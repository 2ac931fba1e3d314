"""Find traces, for pages and the API alike."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from django.db.models import F, Q, QuerySet

from tracing import models
from tracing.analysis.jsontext import Json
from tracing.analysis.limits import BadInputError
from tracing.analysis.metrics import METRICS
from tracing.analysis.terms import query_terms
from tracing.clock import HOUR
from tracing.selection import END_OF_TIME, Catalogue, Selection
from tracing.storage import search

_MOST_TERMS = 200
_CONDITION = re.compile(r"(\w+)(?::(.*)|>=([0-9]{1,15}))", re.DOTALL)
_FEW_TRACES = 2000
_FEW_HOURS = 250
_FEW_FACETS = 12


@dataclass(frozen=True)
class TraceFilter:
    q: str = ""
    outcome: str = ""
    layer: str = ""
    kind: str = ""
    tool: str = ""
    agent: str = ""
    environment: str = ""
    model: str = ""
    prompt_name: str = ""
    prompt_version: str = ""
    release: str = ""
    temperature: str = ""
    session_id: str = ""
    user_id: str = ""
    issue: int | None = None
    # Where in the trace that issue is.
    turn: int | None = None
    tool_version: str = ""
    got_past: str = ""  # if set, the run recovered from all of that issue's findings
    # A metric that counts the trace, and conditions on its keys: `tool:get_order`, `ms>=500`.
    has: str = ""
    where: Sequence[str] = ()
    # Labels that the trace must lack.
    without: Sequence[str] = ()
    since: int | None = None
    until: int | None = None


def find_traces(catalogue: Catalogue, wanted: TraceFilter) -> QuerySet[models.Trace]:
    period = Q(started_ms__gte=wanted.since or 0, started_ms__lt=wanted.until or END_OF_TIME)
    columns = ("outcome", "layer", "session_id", "user_id")
    exact = {name: value for name in columns if (value := getattr(wanted, name))}
    traces = models.Trace.objects.filter(period, project_id=catalogue.project_id, **exact)
    findings = models.Finding.objects.filter(period).values_list("trace_id", flat=True)
    if wanted.outcome == "ok" and wanted.issue:
        traces = traces.none()
    elif wanted.outcome == "ok":
        # Such a trace has only notices. Or the database would try each, and find none.
        findings = findings.filter(is_notice=True)
    if wanted.kind:
        own = findings.filter(project_id=catalogue.project_id, kind=wanted.kind)
        traces = traces.filter(id__in=_listed_if_few(own))
    if wanted.issue:
        place = {
            name: value for name in ("turn", "tool_version") if (value := getattr(wanted, name))
        }
        issue = present_issue(catalogue.project_id, wanted.issue)
        own = findings.filter(issue_id=issue.pk if issue else 0, counted=True)
        traces = traces.filter(id__in=_listed_if_few(own.filter(**place)))
        if wanted.got_past:
            traces = traces.exclude(id__in=own.filter(recovered=False))
    if query := wanted.q.strip():
        terms = query_terms(query)[:_MOST_TERMS]
        by_id = traces.filter(external_id=query)
        traces = traces.filter(search.having(terms, _FEW_TRACES)) if terms else by_id
    return _as_counted(traces, catalogue, wanted)


def _listed_if_few(ids: QuerySet[models.Finding, int]) -> Iterable[int]:
    """Given a subquery, SQLite reads every trace in order, however few it holds."""
    some = list(ids[: _FEW_TRACES + 1])
    return some if len(some) <= _FEW_TRACES else ids


def present_issue(project_id: int, pk: int) -> models.Issue | None:
    """A merged one stands for the issue that it is now part of."""
    found = models.Issue.objects.filter(project_id=project_id, pk=pk).select_related("merged_into")
    return next((issue.merged_into or issue for issue in found), None)


def _as_counted(
    traces: QuerySet[models.Trace], catalogue: Catalogue, wanted: TraceFilter
) -> QuerySet[models.Trace]:
    """Filter by the slice and the facets that the counters use, so that the two must agree."""
    labels = {name: [value] for name in models.SLICE_LABELS if (value := getattr(wanted, name))}
    labels |= {name: [""] for name in wanted.without if name in models.SLICE_LABELS}
    since, until = wanted.since or 0, wanted.until or END_OF_TIME
    selection = Selection(catalogue, since - since % HOUR, until + -until % HOUR, labels)
    asked = [(wanted.has, wanted.where), ("tool" if wanted.tool else "", [f"tool:{wanted.tool}"])]
    groups = [matching_facets(catalogue, metric, where) for metric, where in asked if metric]
    if selection.slice_ids is not None:
        traces = traces.filter(slice_id__in=selection.slice_ids)
    for ids in groups:
        traces = traces.filter(_has_any(ids))
    if not groups and (wanted.layer or labels):
        where = [
            f"{name}:{value}" for name in ("outcome", "layer") if (value := getattr(wanted, name))
        ]
        is_ok = not where or wanted.outcome == "ok"
        groups = [matching_facets(catalogue, *(("run", []) if is_ok else ("outcome", where)))]
    if not groups:
        return traces
    # Facets have no index. For a common one, a page is soon full; for a rare one, the counters
    # say which hours to read.
    hours = [
        row[0] for row in selection.sums("facet", groups[0], ["start_ms"], ["traces"], by_hour=True)
    ]
    if not hours:
        return traces.none()
    traces = traces.filter(started_ms__gte=min(hours), started_ms__lt=max(hours) + HOUR)
    if len(hours) <= _FEW_HOURS:
        traces = traces.alias(hour=F("started_ms") / HOUR).filter(
            hour__in=[ms // HOUR for ms in hours]
        )
    return traces


def _has_any(ids: list[int]) -> Q:
    if len(ids) > _FEW_FACETS:
        return Q(facts__regex=f" ({'|'.join(map(str, ids))}):")
    return Q.create([("facts__contains", f" {pk}:") for pk in ids] or [("pk__in", [])], Q.OR)


def matching_facets(catalogue: Catalogue, metric: str, where: Sequence[str]) -> list[int]:
    """Conditions on one key are alternatives."""
    if metric not in METRICS:
        raise BadInputError(f"has must be one of {', '.join(METRICS)}")
    by_key: dict[str, list[tuple[str | None, str | None]]] = defaultdict(list)
    for condition in where:
        match = _CONDITION.fullmatch(condition)
        if not match or match[1] not in METRICS[metric].keys:
            keys = ", ".join(METRICS[metric].keys) or "none"
            raise BadInputError(
                f"where must be key:value or key>=number; the keys of {metric} are: {keys}"
            )
        by_key[match[1]].append((match[2], match[3]))

    def fits(facet: Json, key: str) -> bool:
        value = facet[key]
        return any(
            str(value) == same if least is None else isinstance(value, int) and value >= int(least)
            for same, least in by_key[key]
        )

    facets = catalogue.facets(metric)
    return [pk for pk, facet in facets.items() if all(fits(facet, key) for key in by_key)]
