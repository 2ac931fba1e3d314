"""Start, follow and read regression runs."""

from collections import Counter

from django.db.models import Q, QuerySet
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST
from django_htmx.http import HttpResponseClientRefresh

from accounts.models import Project
from badcases import fixes, jobs, sets
from badcases.downloads import junit_download
from badcases.endpoints import endpoints_of, left_today
from badcases.models import Case, Endpoint, Job, RegressionSet
from badcases.replay import case as replayed
from badcases.replay import estimate
from badcases.replay.attempt import Attempt
from badcases.replay.candidate import Candidate
from badcases.replay.case import prompt_of
from badcases.replay.report import SHOWN_FIRST, Scores
from dashboards.forms.runs import MinimiseForm, RunForm
from dashboards.views.base import back, cleaned, in_project, number_in, page, reporting, user_of
from dashboards.views.case import case_or_404
from dashboards.views.sets import set_or_404
from tracing.analysis.formats.messages import read_all
from tracing.analysis.jsontext import storable
from tracing.analysis.limits import BadInputError
from tracing.analysis.pricing import Cost
from tracing.clock import SECOND, now_ms
from tracing.costs import Prices
from tracing.fields import decoded
from tracing.models import PromptVersion
from tracing.wording import error_in_words

_CASES_PER_PAGE = 200
_VERSIONS_OFFERED = 50
_UNCLAIMED_MS = 15 * SECOND


def _runs(project: Project) -> QuerySet[Job]:
    return Job.objects.filter(project=project, version__isnull=False).select_related("version__set")


def _shared_prompt(found: RegressionSet) -> str:
    """Empty if the cases differ in their prompts."""
    prompts = {prompt_of(case.whole().request).strip() for case in found.cases.only("data")}
    return prompts.pop().replace("\r\n", "\n") if len(prompts) == 1 else ""


@in_project
def new_run(request: HttpRequest, project: Project, pk: int) -> HttpResponse:
    found, usable = set_or_404(project, pk), endpoints_of(project.pk)
    prompt = _shared_prompt(found)
    initial: dict[str, object] = {"prompt": prompt}
    if earlier := _runs(project).filter(pk=number_in(request, "like")).first():
        initial |= RunForm.initial_for(earlier.candidate) | {"endpoint": earlier.endpoint_id}
    saved = PromptVersion.objects.filter(prompt__project=project).exclude(text="").order_by("-id")
    written = Q(source="written", prompt=number_in(request, "prompt"))
    if version := saved.filter(written | Q(pk=number_in(request, "version"))).first():
        initial |= {"prompt": version.text, "label": f"{version.prompt}@{version}"}
    form = RunForm(usable, request.POST if request.method == "POST" else None, initial=initial)
    if form.is_bound and request.headers.get("HX-Request"):
        try:
            endpoint = cleaned(form)["endpoint"]
            return estimate_fragment(
                request, project, endpoint, jobs.estimate_run(found, form.candidate(prompt))
            )
        except BadInputError as error:
            return render(request, "badcases/estimate.html", {"problem": error_in_words(error)})
    if form.is_valid():
        with reporting(request):
            endpoint, most_calls = form.cleaned_data["endpoint"], form.cleaned_data["max_calls"]
            run = jobs.start_run(
                found, form.candidate(prompt), endpoint, user_of(request), most_calls
            )
            return redirect("run", project.pk, run.pk)
    context = {
        "set": found,
        "form": form,
        "endpoints": usable.order_by("is_agent", "id")[:1],
        "versions": saved.select_related("prompt").defer("text", "template")[:_VERSIONS_OFFERED],
    }
    return page(request, project, "sets", "badcases/new_run.html", **context)


@in_project
def minimising_estimate(request: HttpRequest, project: Project, pk: int) -> HttpResponse:
    whole = case_or_404(project, pk).whole()
    try:
        given = cleaned(MinimiseForm(endpoints_of(project.pk), request.POST))
    except BadInputError as error:
        return render(request, "badcases/estimate.html", {"problem": error_in_words(error)})
    whole.request = jobs.candidate_at(given["endpoint"], Candidate()).applied_to(
        whole.request, whole
    )
    return estimate_fragment(
        request, project, given["endpoint"], estimate.of_minimising(whole, given["max_calls"])
    )


def estimate_fragment(
    request: HttpRequest, project: Project, endpoint: Endpoint, found: estimate.Estimate
) -> HttpResponse:
    calls_left, tokens_left = left_today(endpoint)
    context = {
        "estimate": found,
        "cost": Prices(project.pk).of(found.spend, now_ms()),
        "calls_left": calls_left,
        "is_over_budget": found.calls > calls_left or found.tokens > tokens_left,
    }
    return render(request, "badcases/estimate.html", context)


@in_project
def run_page(request: HttpRequest, project: Project, pk: int) -> HttpResponse:
    run = get_object_or_404(_runs(project), pk=pk)
    report, start = run.report(), number_in(request, "start")
    results = sorted(
        report.cases if report else [], key=lambda each: SHOWN_FIRST.index(each.shown_as)
    )
    stop, prices = start + _CASES_PER_PAGE, Prices(project.pk)

    def cost_of_attempt(scores: Scores | None) -> Cost | None:
        cost = prices.of(scores.spend, run.created_ms) if scores else None
        return cost._replace(dollars=cost.dollars / scores.attempts) if cost and scores else None

    return page(
        request,
        project,
        "sets",
        "badcases/run.html",
        job=run,
        set=run.version.set if run.version else None,
        candidate=run.candidate,
        report=report,
        fixed=fixes.cases_proved_by(run) if run.outcome == "passed" else [],
        results=results[start:stop],
        start=start,
        next_start=stop if len(results) > stop else None,
        changes=Counter(each.change for each in results if each.change).most_common(),
        new_kinds=sorted({kind for each in results for kind in each.new_kinds}),
        cost=report and cost_of_attempt(report.scores),
        baseline_cost=report and cost_of_attempt(report.baseline_scores),
        tried=[] if report or run.is_active else _cases_tried(run),
    )


def _cases_tried(run: Job) -> list[replayed.Case]:
    keys = set(run.attempts.values_list("case_key", flat=True).distinct())
    cases = sets.cases_in(run.version) if run.version and keys else []
    return [each for each in cases if each.key in keys]


@in_project
def attempts_page(request: HttpRequest, project: Project, pk: int) -> HttpResponse:
    run, key = get_object_or_404(_runs(project), pk=pk), storable(request.GET.get("case", ""))
    if run.version is None or key not in run.version.digests:
        raise Http404
    report = run.report()
    rows = run.attempts.filter(case_key=key).order_by("-side", "-form", "id")
    attempts = [(row, decoded(row.data, Attempt)) for row in rows]
    return page(
        request,
        project,
        "sets",
        "badcases/attempts.html",
        job=run,
        whole=sets.cases_in(run.version, key)[0],
        case=Case.objects.filter(project=project, key=key).only("id").first(),
        result=report and next(each for each in report.cases if each.key == key),
        attempts=[(row, attempt, read_all(attempt.messages)) for row, attempt in attempts],
        first_miss=next((row for row, attempt in attempts if not attempt.passed), None),
    )


@in_project
def progress(request: HttpRequest, project: Project, pk: int) -> HttpResponse:
    job = get_object_or_404(Job.objects.defer("report_data"), project=project, pk=pk)
    if not job.is_active:
        return HttpResponseClientRefresh()
    is_unclaimed = job.status == Job.Status.QUEUED and now_ms() - job.created_ms > _UNCLAIMED_MS
    context = {"project": project, "job": job, "is_unclaimed": is_unclaimed}
    return render(request, "badcases/progress.html", context)


@require_POST
@in_project
def cancel(request: HttpRequest, project: Project, pk: int) -> HttpResponse:
    job = get_object_or_404(Job, project=project, pk=pk)
    jobs.cancel(job)
    return back(request, reverse("overview", args=[project.pk]))


@require_POST
@in_project
def pin(request: HttpRequest, project: Project, pk: int) -> HttpResponse:
    run = get_object_or_404(_runs(project), pk=pk)
    assert run.version
    with reporting(request):
        jobs.pin_baseline(run.version.set, None if "unpin" in request.POST else run)
    return redirect("run", project.pk, run.pk)


@in_project
def junit(request: HttpRequest, project: Project, pk: int) -> HttpResponse:
    return junit_download(get_object_or_404(_runs(project), pk=pk))
