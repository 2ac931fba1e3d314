"""Edit the prompt of a model step or a case, and see the tries beside the original."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import reverse

from accounts.models import Project
from badcases import jobs, playground
from badcases.endpoints import endpoints_of
from badcases.models import Job
from badcases.replay import estimate
from badcases.replay.attempt import Attempt
from badcases.replay.candidate import Candidate
from badcases.replay.case import Case, last_user_position, prompt_of
from dashboards import diffs
from dashboards.forms.runs import TriesForm
from dashboards.views.base import in_project, number_in, page, reporting, user_of
from dashboards.views.case import case_or_404
from dashboards.views.runs import estimate_fragment
from tracing.analysis.formats.messages import read_all
from tracing.fields import decoded
from tracing.models import Trace
from tracing.traces import decode_finding, open_trace


@in_project
def at_step(request: HttpRequest, project: Project, pk: int, index: int) -> HttpResponse:
    opened = open_trace(get_object_or_404(Trace, project=project, pk=pk))
    back_url = f"{reverse('trace', args=[project.pk, pk])}?step={index}"
    with reporting(request):
        whole, findings = playground.case_at_step(opened, index)
        agent = opened.trace.steps[index].agent
        is_own = agent in ("", opened.row.agent)
        name = opened.row.prompt_name if is_own else agent
        return _tries(request, project, whole, findings=findings, back_url=back_url, name=name)
    return redirect(back_url)


@in_project
def on_case(request: HttpRequest, project: Project, pk: int) -> HttpResponse:
    case = case_or_404(project, pk)
    return _tries(
        request,
        project,
        case.whole(),
        findings=[decode_finding(case.finding)] if case.finding else [],
        back_url=reverse("case", args=[project.pk, pk]),
        name=case.prompt_name or case.agent,
        case=case,
    )


def _tries(request: HttpRequest, project: Project, whole: Case, **context: Any) -> HttpResponse:
    usable, recorded = endpoints_of(project.pk).filter(is_agent=False), prompt_of(whole.request)
    job = Job.objects.filter(project=project, tries__gt=0, pk=number_in(request, "job")).first()
    job = job if job and decoded(job.tried_case, Case).key == whole.key else None
    initial: dict[str, Any] = {"prompt": recorded}
    if job:
        initial = {"prompt": job.candidate.prompt, "tries": job.tries, "endpoint": job.endpoint_id}
    form = TriesForm(usable, request.POST if request.method == "POST" else None, initial=initial)
    if request.headers.get("HX-Request") and not form.is_valid():
        return HttpResponse()
    if form.is_valid():
        endpoint, prompt, tries = (form.cleaned_data[k] for k in ("endpoint", "prompt", "tries"))
        if request.headers.get("HX-Request"):
            candidate = jobs.candidate_at(endpoint, Candidate(prompt=prompt))
            expected = estimate.of_tries(whole, candidate, tries)
            return estimate_fragment(request, project, endpoint, expected)
        job = playground.start_tries(project.pk, whole, prompt, endpoint, tries, user_of(request))
        return redirect(f"{request.path}?job={job.pk}#tries")
    attempts = [decoded(row.data, Attempt) for row in job.attempts.order_by("id")] if job else []
    asked = max(0, last_user_position(whole.request))
    return page(
        request,
        project,
        "prompts",
        "registry/playground.html",
        whole=whole,
        form=form,
        has_endpoints=usable.exists(),
        job=job,
        lines=diffs.changed_lines(recorded.strip(), job.candidate.prompt or "") if job else [],
        asked=read_all(whole.request["messages"][asked : asked + 1]),
        observed=read_all(whole.observed),
        attempts=[(attempt, read_all(attempt.messages)) for attempt in attempts],
        opened=next((n for n, attempt in enumerate(attempts) if not attempt.passed), 0),
        passed=sum(attempt.passed for attempt in attempts),
        **context,
    )
