from django.http import Http404, HttpRequest, HttpResponse

from accounts.models import Project
from dashboards.trace_view import TraceView
from dashboards.views.base import in_project, number_in, page
from tracing.analysis.jsontext import storable
from tracing.costs import Prices
from tracing.models import Trace
from tracing.sessions import without_resent
from tracing.traces import open_trace

_TRACES_PER_PAGE = 20
_MOST_TRACES = 2000  # a session id that all traffic shares is no conversation


@in_project
def session_page(request: HttpRequest, project: Project) -> HttpResponse:
    session_id, start = storable(request.GET.get("id", "")), number_in(request, "start")
    traces = Trace.objects.filter(project=project, session_id=session_id).order_by(
        "started_ms", "id"
    )
    rows = list(traces[:_MOST_TRACES]) if session_id else []
    if not rows[start:]:
        raise Http404
    prices, turns = Prices(project.pk), []
    earlier = TraceView(open_trace(rows[start - 1])) if start else None
    for row in rows[start : start + _TRACES_PER_PAGE]:
        view = TraceView(open_trace(row))
        window = view.news_after(earlier)
        turns.append((row, prices.of_trace(row), window, view.messages(window)))
        earlier = view
    spending = without_resent(rows)
    return page(
        request,
        project,
        "traces",
        "dashboards/session.html",
        session_id=session_id,
        first=rows[0],
        count=len(rows),
        is_cut=len(rows) == _MOST_TRACES,
        failed=sum(row.outcome == "failed" for row in rows),
        input_tokens=sum(row.input_tokens for row in spending),
        output_tokens=sum(row.output_tokens for row in spending),
        cost=prices.of_traces(spending),
        turns=turns,
        start=start,
        next_start=start + _TRACES_PER_PAGE if rows[start + _TRACES_PER_PAGE :] else None,
    )
