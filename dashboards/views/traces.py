from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext as _

from accounts.models import Project
from dashboards.periods import RANGES, period_of
from dashboards.templatetags.display import OUTCOME_NAMES, kind_name, layer_name
from dashboards.views.base import in_project, page
from dashboards.views.projects import first_trace_page
from tracing.analysis.detectors import CATALOGUE
from tracing.analysis.layers import Layer
from tracing.clock import DAY
from tracing.models import Issue, Trace
from tracing.paging import page_of
from tracing.traces import TraceFilter, find_traces
from tracing.tuning import facts_of

_TRACES_PER_PAGE = 50
_SUGGESTIONS_FROM = 500  # newest traces
_LATEST_MS = 365 * DAY * 1000


class FilterForm(forms.Form):
    q = forms.CharField(required=False)
    outcome = forms.CharField(required=False)
    layer = forms.CharField(required=False)
    kind = forms.CharField(required=False)
    agent = forms.CharField(required=False, strip=False)
    model = forms.CharField(required=False, strip=False)
    environment = forms.CharField(required=False, strip=False)
    prompt_version = forms.CharField(required=False, strip=False)
    session_id = forms.CharField(required=False, strip=False)
    issue = forms.IntegerField(required=False, min_value=1, max_value=2**62)
    since = forms.IntegerField(required=False, min_value=0, max_value=_LATEST_MS)
    until = forms.IntegerField(required=False, min_value=0, max_value=_LATEST_MS)


@in_project
def trace_list(request: HttpRequest, project: Project) -> HttpResponse:
    form = FilterForm(request.GET)
    form.full_clean()
    chosen = dict(form.cleaned_data)
    period = period_of(request, project.pk, default="all")
    exact_times = chosen.get("since") is not None or chosen.get("until") is not None
    if not exact_times and period.name != "all":
        chosen["since"] = period.start_ms
    wanted = TraceFilter(**chosen)
    cursor = request.GET.get("cursor", "")
    rows, next_cursor = page_of(
        find_traces(project.pk, wanted), "started_ms", cursor, _TRACES_PER_PAGE
    )
    if not rows and not Trace.objects.filter(project=project).exists():
        return first_trace_page(request, project, "traces")
    return page(
        request,
        project,
        "traces",
        "dashboards/traces.html",
        ranges=RANGES,
        period=None if exact_times else period,
        wanted=wanted,
        is_filtered=wanted != TraceFilter(),
        menus=_menus(project, wanted),
        issue=Issue.objects.filter(project=project, pk=wanted.issue or 0).first(),
        rows=rows,
        next_cursor=next_cursor,
    )


def _menus(project: Project, wanted: TraceFilter) -> list[dict[str, Any]]:
    kinds = {*CATALOGUE, *(rule.kind for rule in facts_of(project.pk).rules), wanted.kind} - {""}
    menus: dict[str, tuple[str, dict[str, Any]]] = {
        "outcome": (_("Outcome"), OUTCOME_NAMES),
        "layer": (_("Layer"), {layer.value: layer_name(layer) for layer in Layer}),
        "kind": (_("Kind"), {kind: kind_name(kind) for kind in sorted(kinds, key=kind_name)}),
    }
    labels = {
        "agent": _("Agent"),
        "model": _("Model"),
        "prompt_version": _("Prompt"),
        "environment": _("Environment"),
    }
    newest = Trace.objects.filter(project=project).order_by("-started_ms")[:_SUGGESTIONS_FROM]
    recent = list(newest.values_list(*labels))
    for column, (name, label) in enumerate(labels.items()):
        values = {row[column] for row in recent}
        if len(values) > 1 or getattr(wanted, name):
            values = (values | {getattr(wanted, name)}) - {""}
            menus[name] = label, {value: value for value in sorted(values)}
    return [
        {"name": name, "label": label, "options": options.items(), "chosen": getattr(wanted, name)}
        for name, (label, options) in menus.items()
    ]
