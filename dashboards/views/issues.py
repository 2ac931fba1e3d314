from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.template.response import TemplateResponse
from django.urls import reverse
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from django.views.decorators.http import require_POST

from accounts.access import members_of
from accounts.models import Project
from badcases.cases import HEAVY
from badcases.fixes import likely_version
from badcases.playbooks.experience import similar_cases
from dashboards import playbook_view, ranking
from dashboards.boards.panels import Figure
from dashboards.fix_versions import version_context
from dashboards.issue_examples import Examples
from dashboards.issue_origin import Origin
from dashboards.scope import Scope
from dashboards.templatetags.display import layer_name
from dashboards.views.base import (
    back,
    cleaned,
    in_project,
    number_in,
    numbers_in,
    reporting,
    scope_context,
    scoped_page,
    user_of,
)
from dashboards.views.cases import sets_of
from tracing import issues
from tracing.analysis.detectors import DETECTORS
from tracing.analysis.layers import Layer
from tracing.analysis.limits import BadInputError
from tracing.analysis.statistics import percent
from tracing.fields import decoded
from tracing.fixed_in import FixedIn
from tracing.models import Issue

_ISSUES_PER_PAGE = 30
_EVENTS_SHOWN = 50
_SIMILAR_SHOWN = 4
_CASES_SHOWN = 8
_STATUSES = (Issue.Status.OPEN, Issue.Status.MUTED, Issue.Status.RESOLVED)
_MUTES = {"mute": None, "mute_1": 1, "mute_24": 24, "mute_168": 168, "mute_escalating": None}


class ActionForm(forms.Form):
    action = forms.ChoiceField(
        choices=[(name, name) for name in ("resolve", "resolve_in", "reopen", "merge", *_MUTES)],
        required=False,
    )
    assign = forms.CharField(required=False)
    dimension = forms.ChoiceField(choices=[("prompt_version", ""), ("release", "")], required=False)
    version = forms.CharField(label=gettext_lazy("Version"), required=False, max_length=200)


@in_project
def issue_list(request: HttpRequest, project: Project) -> HttpResponse:
    scope, start, given = Scope.of(request, project.pk), number_in(request, "start"), request.GET
    status = given["status"] if given.get("status") in _STATUSES else Issue.Status.OPEN.value
    members = list(members_of(project).values_list("username", flat=True))
    own = Issue.objects.filter(project=project, count__gt=0)
    layers = set(own.values_list("layer", flat=True).distinct())
    menus = [
        (
            "layer",
            _("Layer"),
            "layer",
            [(each.value, layer_name(each)) for each in Layer if each in layers],
        ),
        ("assignee", _("Assignee"), "assignee__username", [(name, name) for name in members]),
    ]
    chosen = {
        name: given[name]
        for name, _label, _column, options in menus
        if given.get(name) in dict(options)
    }
    own = own.filter(
        **{column: chosen[name] for name, _label, column, _options in menus if name in chosen}
    )
    stop = start + _ISSUES_PER_PAGE
    ranked = ranking.ranked_issues(scope, own.filter(status=status), start, stop + 1)
    return scoped_page(
        request,
        project,
        scope,
        "issues",
        "dashboards/issues.html",
        status=status,
        statuses=[(each.value, each.label) for each in _STATUSES],
        more_menus=[
            {"name": name, "label": label, "options": options, "chosen": chosen.get(name)}
            for name, label, _column, options in menus
        ],
        members=members,
        **version_context(scope.catalogue, None),
        total=ranking.traces_in(scope),
        ranked=ranked[:_ISSUES_PER_PAGE],
        start=start,
        next_start=stop if len(ranked) > _ISSUES_PER_PAGE else None,
    )


@in_project
def issue_page(request: HttpRequest, project: Project, pk: int) -> HttpResponse:
    issue = get_object_or_404(Issue.objects.select_related("assignee"), project=project, pk=pk)
    scope = Scope.of(request, project.pk)
    if issue.merged_into_id:
        return redirect(
            f"{reverse('issue', args=[project.pk, issue.merged_into_id])}?{scope.query}"
        )
    ranked, total = ranking.figures_of(scope, issue), ranking.traces_in(scope)
    earlier = sum(
        row[1] for row in scope.previous.selection.sums("issue", [pk], ["issue_id"], ["traces"])
    )
    all_sets, examples = list(sets_of(project)), Examples(issue, scope)
    fixed_in = decoded(issue.fixed_in, FixedIn) if issue.fixed_in else None
    cases = list(issue.cases.defer(*HEAVY).order_by("-id")[:_CASES_SHOWN])
    likely = likely_version(issue.cases.all(), issue.regressed_ms) if cases else None
    return scoped_page(
        request,
        project,
        scope,
        "issues",
        "dashboards/issue.html",
        issue=issue,
        examples=examples,
        shown=playbook_view.for_issue(request, issue, next(iter(examples.varied), None)),
        similar=similar_cases(issue, _SIMILAR_SHOWN),
        detector=DETECTORS.get(issue.kind),
        offered=fixed_in or likely,
        **version_context(scope.catalogue, issue.agent, fixed_in),
        ranked=ranked,
        share=percent(ranked.traces / total) if ranked and total else "",
        earlier=Figure(f"{earlier:,}", scope.previous.link(issue=pk), earlier),
        members=members_of(project).values_list("username", flat=True),
        events=issue.events.select_related("author").order_by("-id")[:_EVENTS_SHOWN],
        cases=cases,
        all_sets=all_sets,
        default_set=max(all_sets, key=lambda each: each.pk).name if all_sets else _("Regressions"),
    )


@in_project
def origin(request: HttpRequest, project: Project, pk: int) -> HttpResponse:
    """The part of an issue's page that reads 30 days of hours, so the rest does not wait for it."""
    issue, scope = get_object_or_404(Issue, project=project, pk=pk), Scope.of(request, project.pk)
    scope.catalogue.facets("run", "turn", "tool")  # in one query, for all that follows
    view = Origin(issue, scope)
    named = playbook_view.fillings_for(issue, view.found_suspects)["suspects"]
    context = scope_context(request, scope) | {"issue": issue, "view": view, "named": named}
    return TemplateResponse(request, "dashboards/origin.html", context)


@require_POST
@in_project
def act(request: HttpRequest, project: Project) -> HttpResponse:
    """On the ticked issues, or on the one whose page this is."""
    ids, user = numbers_in(request, "issue")[: issues.MOST_AT_ONCE], user_of(request)
    chosen = list(Issue.objects.filter(project=project, pk__in=ids))
    with reporting(request):
        given = cleaned(ActionForm(request.POST))
        if not chosen:
            raise BadInputError(_("Tick at least one issue."))
        if given["action"] == "merge":
            messages.success(request, _("Merged into “%s”.") % issues.merge(chosen, user))
        elif given["action"] in _MUTES:
            issues.mute(chosen, _MUTES[given["action"]], given["action"] == "mute_escalating", user)
        elif given["action"] == "reopen":
            issues.reopen(chosen, user)
        elif given["action"] == "resolve_in" and not given["version"]:
            raise BadInputError(_("Name the version that has the fix."))
        elif given["action"]:
            issues.resolve(
                chosen,
                given["dimension"] if given["action"] == "resolve_in" else "",
                given["version"],
                user,
            )
        elif "assign" in request.POST:
            issues.assign(project, chosen, given["assign"], user)
    return back(request, reverse("issues", args=[project.pk]))


@require_POST
@in_project
def comment(request: HttpRequest, project: Project, pk: int) -> HttpResponse:
    issue = get_object_or_404(Issue, project=project, pk=pk)
    with reporting(request):
        issues.comment(issue.merged_into or issue, request.POST.get("text", ""), user_of(request))
    return back(request, reverse("issue", args=[project.pk, pk]))
