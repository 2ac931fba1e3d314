"""Bad cases and regression sets."""

import msgspec
from django import forms
from django.contrib import messages
from django.db.models import Count, QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from accounts.models import Project, User
from badcases import cases
from badcases.downloads import set_download
from badcases.models import Case, RegressionSet
from dashboards.views.base import in_project, number_in, page
from tracing.analysis.formats import chat
from tracing.analysis.formats.messages import read_all, read_reply
from tracing.analysis.limits import BadInputError
from tracing.models import Trace
from tracing.paging import page_of
from tracing.traces import decode_finding

_CASES_PER_PAGE = 50
_MESSAGES_SHOWN = 60


class SetForm(forms.Form):
    name = forms.CharField(max_length=100)


def _case(project: Project, pk: int) -> Case:
    return get_object_or_404(Case.objects.defer("spans"), project=project, pk=pk)


def _listed(request: HttpRequest, found: QuerySet[Case]) -> dict[str, object]:
    cursor = request.GET.get("cursor", "")
    rows, next_cursor = page_of(found.prefetch_related("sets"), "id", cursor, _CASES_PER_PAGE)
    return {"cases": rows, "next_cursor": next_cursor}


@require_POST
@in_project
def create(request: HttpRequest, project: Project, pk: int) -> HttpResponse:
    row = get_object_or_404(Trace, project=project, pk=pk)
    position = number_in(request, "finding") if request.POST.get("finding") else None
    user = request.user if isinstance(request.user, User) else None
    try:
        case = cases.create_case(row, position, user)
    except BadInputError as error:
        messages.error(request, _(str(error)))
        return redirect("trace", project.pk, row.pk)
    return redirect("case", project.pk, case.pk)


@in_project
def case_list(request: HttpRequest, project: Project) -> HttpResponse:
    listed = _listed(request, cases.listed_cases(project.pk))
    return page(request, project, "cases", "badcases/cases.html", **listed)


@in_project
def case_page(request: HttpRequest, project: Project, pk: int) -> HttpResponse:
    case = _case(project, pk)
    history = read_all(case.request["messages"])
    return page(
        request,
        project,
        "cases",
        "badcases/case.html",
        case=case,
        findings=[decode_finding(case.finding)] if case.finding else [],
        history=history[-_MESSAGES_SHOWN:],
        earlier=max(0, len(history) - _MESSAGES_SHOWN),
        observed=read_reply(case.observed_output),
        model_settings=chat.read_settings(case.request).items(),
        tools=list(chat.read_tools(case.request.get("tools"))),
        recordings=case.recordings[:_MESSAGES_SHOWN],
        all_sets=RegressionSet.objects.filter(project=project).order_by("name"),
    )


@in_project
def download_repro(request: HttpRequest, project: Project, pk: int) -> HttpResponse:
    body = msgspec.json.format(msgspec.json.encode(cases.repro_json(_case(project, pk))))
    disposition = {"Content-Disposition": f'attachment; filename="case-{pk}-repro.json"'}
    return HttpResponse(body, "application/json", headers=disposition)


@require_POST
@in_project
def delete(request: HttpRequest, project: Project, pk: int) -> HttpResponse:
    _case(project, pk).delete()
    messages.success(request, _("The bad case is deleted."))
    return redirect("cases", project.pk)


@require_POST
@in_project
def change_sets(request: HttpRequest, project: Project, pk: int) -> HttpResponse:
    case, form = _case(project, pk), SetForm(request.POST)
    if "remove" in request.POST:
        case.sets.remove(number_in(request, "remove"))
    elif form.is_valid():
        added_to = cases.add_to_set(case, form.cleaned_data["name"])
        messages.success(request, _("Added to “%s”.") % added_to.name)
    else:
        messages.error(request, _("A set needs a name of 1 to 100 characters."))
    return redirect("case", project.pk, case.pk)


@in_project
def set_list(request: HttpRequest, project: Project) -> HttpResponse:
    sets = RegressionSet.objects.filter(project=project).annotate(case_count=Count("cases"))
    return page(request, project, "sets", "badcases/sets.html", sets=sets.order_by("name"))


@in_project
def set_page(request: HttpRequest, project: Project, pk: int) -> HttpResponse:
    found = get_object_or_404(RegressionSet, project=project, pk=pk)
    listed = _listed(request, cases.listed_cases(project.pk).filter(sets=found))
    return page(request, project, "sets", "badcases/set.html", set=found, **listed)


@in_project
def export_set(request: HttpRequest, project: Project, pk: int) -> HttpResponseBase:
    return set_download(get_object_or_404(RegressionSet, project=project, pk=pk))
