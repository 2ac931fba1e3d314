from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse

from accounts.access import visible_projects
from accounts.first_start import DEMO_PROJECT
from accounts.models import Project
from dashboards import changes, ranking
from dashboards.boards.overview import overview as overview_of
from dashboards.boards.overview import trends as trends_of
from dashboards.scope import Scope
from dashboards.views.base import in_project, scoped_page
from dashboards.views.boards import BOARD_TABS
from dashboards.views.projects import first_trace_page
from tracing.models import Issue

_TOP_ISSUES = 6
_RISING_ISSUES = 4


@in_project
def overview(request: HttpRequest, project: Project) -> HttpResponse:
    scope = Scope.of(request, project.pk)
    board = overview_of(scope)
    if not scope.catalogue.facets("run"):
        return first_trace_page(request, project, "overview")
    issues = Issue.objects.filter(project=project, status=Issue.Status.OPEN)
    rising, rising_since = ranking.rising_issues(scope, issues, _RISING_ISSUES)
    is_demo, others = project.name == DEMO_PROJECT, visible_projects(request.user)
    return scoped_page(
        request,
        project,
        scope,
        "overview",
        "dashboards/overview.html",
        tabs=BOARD_TABS,
        board=board,
        total=board.stats[0].now.traces,
        ranked=ranking.ranked_issues(scope, issues, 0, _TOP_ISSUES),
        changes=changes.recent_changes(scope, scope.period.start_ms),
        is_demo=is_demo,
        own_project=others.exclude(pk=project.pk).order_by("id").first() if is_demo else None,
        rising=rising,
        rising_since=rising_since,
    )


@in_project
def trends(request: HttpRequest, project: Project) -> HttpResponse:
    """The overview's charts. They read the most counters, so the rest does not wait for them."""
    found = trends_of(Scope.of(request, project.pk))
    return TemplateResponse(request, "dashboards/trends.html", found._asdict())
