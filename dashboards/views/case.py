"""One bad case: its repro, its history, and the steps of its fix."""

from typing import Any

from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from accounts.access import members_of
from accounts.models import Project
from badcases import cases, fixes, history, jobs, watch
from badcases.downloads import repro_download
from badcases.endpoints import endpoints_of
from badcases.models import Case, FixType, Stage, Watch
from badcases.playbooks.experience import lesson_offered
from badcases.replay import case as replayed
from badcases.replay.exports import FORMATS
from badcases.replay.pieces import measure
from badcases.variety import near_duplicates
from dashboards.fix_versions import version_context
from dashboards.forms.cases import DetailsForm, NoteForm, StepForm
from dashboards.forms.runs import MinimiseForm
from dashboards.playbook_view import language_for
from dashboards.views.base import cleaned, in_project, page, reporting, user_of
from dashboards.views.cases import sets_of
from tracing.analysis.formats import chat
from tracing.analysis.formats.messages import read_all, read_item
from tracing.selection import Catalogue
from tracing.traces import decode_finding

_MESSAGES_SHOWN = 60
_LINES_SHOWN = 400
_RUNS_SHOWN = 5


def case_or_404(project: Project, pk: int) -> Case:
    return get_object_or_404(Case.objects.defer("spans"), project=project, pk=pk)


def case_tab(
    request: HttpRequest, case: Case, whole: replayed.Case, tab: str, /, **context: Any
) -> HttpResponse:
    project = case.project
    details = DetailsForm(initial=_details(case, whole))
    names = [(user.username, user.username) for user in members_of(project)]
    details.fields["owner"].widget.choices = [("", _("Nobody")), *names]
    note = cases.note_in_words(case, whole)
    whole.note.impact, whole.note.verify = note["impact"], note["verify"]
    return page(
        request,
        project,
        "cases",
        f"badcases/case/{tab}.html",
        tab=tab,
        case=case,
        whole=whole,
        findings=[decode_finding(case.finding)] if case.finding else [],
        details=details,
        note=NoteForm(initial=note),
        own_sets=list(case.sets.order_by("name")),
        fixing_versions=case.prompt_versions.select_related("prompt").defer("text", "template"),
        all_sets=sets_of(project),
        runs=case.runs.select_related("job")
        .defer("job__report_data")
        .order_by("-id")[:_RUNS_SHOWN],
        duplicates=near_duplicates(case),
        lesson_for=lesson_offered(case, language_for(request)),
        model_settings=chat.read_settings(whole.request).items(),
        **(_fix(case) if case.is_failure else {}),
        **context,
    )


def _details(case: Case, whole: replayed.Case) -> dict[str, Any]:
    own = {name: getattr(whole, name) for name in DetailsForm.base_fields if name != "owner"}
    return own | {"owner": case.owner.username if case.owner else ""}


def _fix(case: Case) -> dict[str, Any]:
    reached = fixes.STAGES.index(Stage(case.stage))
    done = reached - (case.stage == Stage.WATCHING)  # a watch is done only when it has held
    proving = fixes.proving_runs(case) if reached < fixes.STAGES.index(Stage.PASSED) else []
    fix_type = fixes.likely_fix_type(proving[0].job.candidate, case) if proving else FixType.CODE
    watched = Watch.objects.filter(case=case).first()
    since, initial = case.reopened_ms or 0, dict[str, Any](layer=case.layer, fix_type=fix_type)
    versions = {}
    if case.stage in (Stage.PASSED, Stage.WATCHING):
        likely = fixes.likely_version(Case.objects.filter(pk=case.pk), since)
        versions = version_context(
            Catalogue(case.project_id), case.agent, likely if watched else None
        )
        initial |= {likely.dimension: likely.version} if likely else {}
        initial |= {"days": watched.days} if watched else {}
    return {
        **versions,
        "stages": [
            (
                _(fixes.STEP_NAMES[stage]),
                "skipped"
                if stage in case.skipped
                else "done"
                if n <= done
                else "next"
                if n == done + 1
                else "later",
            )
            for n, stage in enumerate(fixes.STAGES)
            if n
        ],
        "step": StepForm(initial=initial, auto_id="step_%s"),
        "proving": proving,
        "is_prompt_patch": fixes.is_prompt_patch(case, case.fix_type or fix_type, proving),
        "watch": watched,
        "days_watched": watched and watch.days_watched(watched),
        "returned": case.is_reopened
        and case.events.filter(type="returned", at_ms__gte=since).last(),
        "spread": case.events.filter(type="spread").order_by("-id")[:_RUNS_SHOWN],
    }


@in_project
def repro_tab(request: HttpRequest, project: Project, pk: int) -> HttpResponse:
    case = case_or_404(project, pk)
    whole, models = case.whole(), endpoints_of(project.pk).filter(is_agent=False)
    repro, lines = whole.repro, replayed.prompt_of(whole.request).split("\n")
    is_original = request.GET.get("show") == "original" or whole.minimal is None
    shown = whole.request if is_original else repro.request
    start, kept = replayed.prompt_length(shown), set(repro.kept_messages)
    history = [
        (message, is_original and whole.minimal is not None and position not in kept)
        for position, item in enumerate(shown["messages"][start:], start)
        for message in read_item(item)
    ]
    before, after = measure(whole.request), measure(repro.request)
    labels = (_("Messages"), _("Tools"), _("Prompt lines"), _("Characters"))
    kept_tools = chat.read_tools(repro.request.get("tools"))
    return case_tab(
        request,
        case,
        whole,
        "repro",
        repro=repro,
        is_original=is_original,
        sizes=list(zip(labels, before, after, strict=True)),
        share=after.characters / before.characters,
        lines=[
            (
                number,
                line,
                number in repro.needed_lines,
                whole.minimal and number not in repro.kept_lines,
            )
            for number, line in enumerate(lines, 1)
            if line.strip() and (is_original or number in repro.kept_lines)
        ][:_LINES_SHOWN],
        history=history[-_MESSAGES_SHOWN:],
        earlier=max(0, len(history) - _MESSAGES_SHOWN),
        tools=[(name, name not in kept_tools) for name in chat.read_tools(shown.get("tools"))],
        observed=read_all(whole.observed),
        job=case.jobs.order_by("id").last(),
        minimise=MinimiseForm(models) if models.exists() else None,
    )


@in_project
def history_tab(request: HttpRequest, project: Project, pk: int) -> HttpResponse:
    case = case_or_404(project, pk)
    if request.method == "POST":
        with reporting(request):
            history.comment(case, request.POST.get("text", ""), user_of(request))
        return redirect("case-history", project.pk, case.pk)
    events = case.events.select_related("author").order_by("-id")
    return case_tab(request, case, case.whole(), "history", events=events)


@in_project
def download_repro(request: HttpRequest, project: Project, pk: int) -> HttpResponse:
    export = request.GET.get("as", "json")
    if export not in FORMATS:
        raise Http404
    return repro_download(case_or_404(project, pk), export, request.GET.get("show") == "original")


@require_POST
@in_project
def edit(request: HttpRequest, project: Project, pk: int) -> HttpResponse:
    case = case_or_404(project, pk)
    with reporting(request):
        if "symptom" in request.POST:
            changes = {"note": cleaned(NoteForm(request.POST))}
        else:
            changes = cleaned(DetailsForm(request.POST))
        cases.edit_case(case, changes, user_of(request))
    return redirect("case", project.pk, case.pk)


@require_POST
@in_project
def take_step(request: HttpRequest, project: Project, pk: int) -> HttpResponse:
    case = case_or_404(project, pk)
    with reporting(request):
        given = {name: value for name, value in cleaned(StepForm(request.POST)).items() if value}
        fixes.take_step(case, fixes.Step(**given), user_of(request))
    return redirect("case", project.pk, case.pk)


@require_POST
@in_project
def minimise(request: HttpRequest, project: Project, pk: int) -> HttpResponse:
    case = case_or_404(project, pk)
    with reporting(request):
        given = cleaned(MinimiseForm(endpoints_of(project.pk), request.POST))
        jobs.start_minimising(case, given["endpoint"], user_of(request), given["max_calls"])
    return redirect("case", project.pk, case.pk)


@require_POST
@in_project
def delete(request: HttpRequest, project: Project, pk: int) -> HttpResponse:
    case_or_404(project, pk).delete()
    messages.success(request, _("The bad case is deleted."))
    return redirect("cases", project.pk)
