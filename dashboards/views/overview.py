from django.http import HttpRequest, HttpResponse
from django.urls import reverse

from accounts.models import Project
from dashboards import charts, figures
from dashboards.periods import RANGES, period_of
from dashboards.views.base import in_project, page
from dashboards.views.projects import first_trace_page
from tracing.models import Trace

_TOP_ISSUES = 8


@in_project
def overview(request: HttpRequest, project: Project) -> HttpResponse:
    period = period_of(request, project.pk)
    outcomes = figures.outcomes_in(project.pk, period)
    if not outcomes.all and not Trace.objects.filter(project=project).exists():
        return first_trace_page(request, project, "overview")
    return page(
        request,
        project,
        "overview",
        "dashboards/overview.html",
        ranges=RANGES,
        period=period,
        outcomes=outcomes,
        total=outcomes.all,
        chart=charts.failure_rate_by_layer(outcomes, period, reverse("traces", args=[project.pk])),
        ranked=figures.ranked_issues(period, 0, _TOP_ISSUES, project=project),
    )
