from django.contrib import messages
from django.core.exceptions import BadRequest
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import reverse
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from accounts.models import Project, User
from dashboards.templatetags.display import kind_name
from dashboards.views.base import in_project
from tracing.analysis.detectors import CATALOGUE
from tracing.analysis.findings import Finding
from tracing.corrections import correct, key_of, withdraw
from tracing.models import Correction, Trace
from tracing.traces import verdict_of


def corrections_context(row: Trace, focus: Finding | None) -> dict[str, object]:
    """What the trace page needs to list corrections, and to offer one."""
    return {
        "corrections": row.corrections.select_related("author").order_by("made_ms"),
        "focus_key": key_of(focus) if focus else None,
        "other_kinds": sorted(CATALOGUE.keys() - {focus.kind}, key=kind_name) if focus else [],
    }


@require_POST
@in_project
def create(request: HttpRequest, project: Project, pk: int) -> HttpResponse:
    row = get_object_or_404(Trace, project=project, pk=pk)
    # By key and not by position, which a late span can shift while the page is open.
    key = {name: request.POST.get(name, "") for name in ("kind", "step_id", "call_key")}
    right_kind = request.POST.get("right_kind")
    if right_kind is None or right_kind not in ("", key["kind"], *CATALOGUE):
        raise BadRequest
    if found := _find(row, key):
        correct(row, found[1], right_kind, request.user if isinstance(request.user, User) else None)
    else:
        messages.error(request, _("That finding is gone: the trace has been analysed again."))
    url, found = reverse("trace", args=[project.pk, pk]), _find(row, key)
    return redirect(f"{url}?finding={found[0]}" if found else url)


@require_POST
@in_project
def undo(request: HttpRequest, project: Project, pk: int) -> HttpResponse:
    correction = get_object_or_404(Correction, project=project, pk=pk)
    withdraw(correction)
    return redirect("trace", project.pk, correction.trace_id)


def _find(row: Trace, key: dict[str, str]) -> tuple[int, Finding] | None:
    findings = verdict_of(row)[0].findings
    return next(((n, each) for n, each in enumerate(findings) if key_of(each) == key), None)
