"""Prompts: their versions and labels, and how two versions compare."""

from django.contrib import messages
from django.db.models import Count, Prefetch
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.utils.html import escape
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from accounts.models import Project
from badcases import prompts
from badcases.models import Case, Label, Stage
from dashboards import diffs
from dashboards.boards.panels import Board
from dashboards.changes import effect_of
from dashboards.forms.registry import LabelForm, VersionForm
from dashboards.prompt_view import Comparison, growth_panels, labels_of, traffic_of
from dashboards.scope import Scope
from dashboards.views.base import (
    cleaned,
    in_project,
    number_in,
    numbers_in,
    page,
    reporting,
    require_admin,
    user_of,
)
from dashboards.views.cases import sets_of
from dashboards.views.sets import set_or_404
from tracing.analysis.jsontext import storable
from tracing.analysis.limits import BadInputError
from tracing.models import Prompt, PromptVersion
from tracing.registry.comparison import LEAST_TRACES, growth_of, pile_of_patches, what_moved
from tracing.selection import Catalogue

_VERSIONS_PER_PAGE = 20
_EVENTS_SHOWN = 30
_CASES_OFFERED = 30
_USUAL_LABELS = ("production", "staging")


def _prompt_or_404(project: Project, pk: int) -> Prompt:
    return get_object_or_404(Prompt, project=project, pk=pk)


@in_project
def prompt_list(request: HttpRequest, project: Project) -> HttpResponse:
    labels = Label.objects.exclude(version=None).select_related("version").order_by("name")
    own = Prompt.objects.filter(project=project).annotate(version_count=Count("versions"))
    light = labels.defer("version__text", "version__template")
    found = list(own.prefetch_related(Prefetch("labels", light)).order_by("name"))
    traffic = traffic_of(Scope.all_time(project.pk), [{"prompt_name": p.name} for p in found])
    rows = list(zip(found, traffic, strict=True))
    return page(request, project, "prompts", "registry/prompts.html", rows=rows)


@in_project
def prompt_page(request: HttpRequest, project: Project, pk: int) -> HttpResponse:
    prompt, start = _prompt_or_404(project, pk), number_in(request, "start")
    stop, cases = start + _VERSIONS_PER_PAGE, Prefetch("cases", Case.objects.only("title"))
    newest = prompt.versions.defer("template").order_by("-created_ms", "-id")
    listed = list(
        newest.select_related("author").prefetch_related(cases, "labels")[start : stop + 1]
    )
    versions = listed[:_VERSIONS_PER_PAGE]
    scope = Scope.all_time(project.pk).narrowed(prompt_name=prompt.name)
    growth = growth_of(versions[::-1])
    labels = {name: Label(name=name) for name in _USUAL_LABELS} | {
        each.name: each for each in prompt.labels.select_related("version", "required_set")
    }
    return page(
        request,
        project,
        "prompts",
        "registry/prompt.html",
        prompt=prompt,
        rows=list(zip(versions, traffic_of(scope, list(map(labels_of, versions))), strict=True)),
        start=start,
        next_start=stop if len(listed) > len(versions) else None,
        board=Board([], growth_panels(growth)),
        pile=None if start else pile_of_patches(growth),
        latest=growth[-1] if growth else None,
        labels=labels.values(),
        written=list(newest.filter(source="written").values_list("name", flat=True)),
        sets=list(sets_of(project)),
        events=prompt.events.select_related("author").order_by("-id")[:_EVENTS_SHOWN],
    )


@in_project
def new_version(request: HttpRequest, project: Project) -> HttpResponse:
    own = PromptVersion.objects.filter(prompt__project=project)
    base = own.filter(pk=number_in(request, "from")).select_related("prompt").first()
    initial = {"name": base.prompt.name, "prompt": base.text} if base else {}
    form = VersionForm(request.POST if request.method == "POST" else None, initial=initial)
    cases, ticked = Case.objects.filter(project=project).only("title"), numbers_in(request, "case")
    if form.is_valid():
        with reporting(request):
            given, linked = form.cleaned_data, cases.filter(pk__in=ticked)
            made = prompts.create_version(
                project.pk, given["name"], given["prompt"], given["note"], linked, user_of(request)
            )
            messages.success(request, _("Saved as %s.") % made.name)
            return redirect("prompt", project.pk, made.prompt_id)
    unfixed = cases.filter(is_failure=True).exclude(stage=Stage.CLOSED).order_by("-id")
    context = {"form": form, "base": base, "cases": unfixed[:_CASES_OFFERED], "ticked": ticked}
    return page(request, project, "prompts", "registry/new_version.html", **context)


@require_POST
@in_project
def change_label(request: HttpRequest, project: Project, pk: int) -> HttpResponse:
    """Only a project admin sets or overrides a requirement."""
    prompt, user = _prompt_or_404(project, pk), user_of(request)
    with reporting(request):
        given = cleaned(LabelForm(request.POST))
        if given["action"] == "require" or given["override"]:
            require_admin(request, project)
        if given["action"] == "require":
            set_id = number_in(request, "set")
            required = set_or_404(project, set_id) if set_id else None
            prompts.require_run(prompt, given["label"], required, user)
        elif given["action"] == "roll_back":
            prompts.roll_back(prompt, given["label"], user)
        else:
            version = get_object_or_404(prompt.versions, name=given["version"])
            prompts.move_label(version, given["label"], user, given["override"])
    return redirect("prompt", project.pk, prompt.pk)


def _pair_or_404(request: HttpRequest, prompt: Prompt) -> tuple[PromptVersion, PromptVersion]:
    try:
        return prompt.pair(*(storable(request.GET.get(side, "")) for side in ("old", "new")))
    except BadInputError:
        raise Http404 from None


@in_project
def effect(request: HttpRequest, project: Project, pk: int) -> HttpResponse:
    prompt = _prompt_or_404(project, pk)
    old, new = _pair_or_404(request, prompt)
    return HttpResponse(escape(effect_of(Catalogue(project.pk), prompt.name, old.name, new.name)))


@in_project
def compare(request: HttpRequest, project: Project, pk: int) -> HttpResponse:
    prompt = _prompt_or_404(project, pk)
    old, new = _pair_or_404(request, prompt)
    comparison = Comparison(Scope.all_time(project.pk), old, new)
    moved = what_moved(*comparison.sides)
    rows = [(m, comparison.rates([m.old, m.new], issue=m.issue.pk)) for m in moved or ()]
    groups = {
        _("Came or grew"): ("came", "grew"),
        _("Went away or fell"): ("went_away", "fell"),
        _("Rose or fell within one version, so probably not the prompt"): ("episode",),
    }
    return page(
        request,
        project,
        "prompts",
        "registry/compare.html",
        prompt=prompt,
        old=old,
        new=new,
        names=list(prompt.versions.order_by("-created_ms", "-id").values_list("name", flat=True)),
        lines=diffs.changed_lines(old.text, new.text),
        comparison=comparison,
        is_too_little=moved is None,
        least_traces=LEAST_TRACES,
        groups=[
            (title, own)
            for title, hows in groups.items()
            if (own := [row for row in rows if row[0].how in hows])
        ],
    )
