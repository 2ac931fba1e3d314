"""Make bad cases, gather them in regression sets, and export them."""

from collections.abc import Iterator

from django.db.models import QuerySet

from accounts.models import User
from badcases.models import Case, RegressionSet
from badcases.replay import repro
from tracing.analysis import jsontext
from tracing.analysis.formats import messages
from tracing.analysis.formats.chat import SETTINGS
from tracing.analysis.jsontext import Json
from tracing.analysis.limits import BadInputError
from tracing.analysis.spans import pack
from tracing.analysis.text import excerpt, gettext_noop
from tracing.models import PENDING, Trace
from tracing.traces import decode_finding, open_trace

EXPORT_FORMAT = 1


def create_case(row: Trace, position: int | None = None, user: User | None = None) -> Case:
    """From the finding at `position`, or else the root cause. A second try gives the same case."""
    if row.outcome == PENDING:
        raise BadInputError(
            gettext_noop("This trace has not been analysed yet. Try again shortly.")
        )
    opened = open_trace(row)
    findings = opened.verdict.findings
    if position is not None and position >= len(findings):
        raise BadInputError(gettext_noop("This trace has no finding at that position."))
    finding = opened.verdict.main_finding if position is None else findings[position]
    decision = repro.failing_decision(opened.trace, finding)
    copied = {
        "project_id": row.project_id,
        "trace_external_id": row.external_id,
        "created_by": user,
        "title": excerpt(decision.last_request or row.title),
        **{name: getattr(row, name) for name in ("agent", "prompt_name", "prompt_version")},
        "request": repro.request_for(decision),
        "observed_output": messages.write(decision.output) if decision.output else {},
        "recordings": repro.recordings_of(opened.trace),
        "spans": pack(opened.spans),
    }
    if finding:
        copied |= {
            "issue_id": opened.issue_ids[findings.index(finding)],
            "kind": finding.kind,
            "layer": finding.layer.value,
            "tool": finding.tool,
            "finding": jsontext.dumps(finding),
        }
    origin = f"{finding.kind} {finding.step_id} {finding.call_key}" if finding else ""
    return Case.objects.get_or_create(trace=row, origin=origin, defaults=copied)[0]


def listed_cases(project_id: int) -> QuerySet[Case]:
    heavy = ("request", "observed_output", "recordings", "spans")
    return Case.objects.filter(project_id=project_id).defer(*heavy)


def add_to_set(case: Case, name: str) -> RegressionSet:
    regression_set, _ = RegressionSet.objects.get_or_create(project_id=case.project_id, name=name)
    regression_set.cases.add(case)
    return regression_set


def repro_json(case: Case) -> Json:
    return {"verified": False, "request": case.request}


def case_summary(case: Case) -> Json:
    labels = ("kind", "layer", "tool", "agent", "prompt_version")
    return {
        "id": case.pk,
        "title": case.title,
        "trace": case.trace_external_id,
        **{name: getattr(case, name) or None for name in labels},
        "evidence": decode_finding(case.finding).evidence if case.finding else None,
    }


def case_json(case: Case) -> Json:
    request = case.request
    prompts = [m["content"] for m in request["messages"] if m["role"] == "system"]
    return case_summary(case) | {
        "prompt": "\n\n".join(jsontext.as_text(prompt) or "" for prompt in prompts) or None,
        "model": request["model"] or None,
        "settings": {name: request[name] for name in SETTINGS if name in request},
        "repro": repro_json(case),
        "observed_output": case.observed_output or None,
        "tool_results": case.recordings,
    }


def export_lines(regression_set: RegressionSet) -> Iterator[str]:
    for case in regression_set.cases.defer("spans").order_by("id").iterator(100):
        yield jsontext.dumps({"format": EXPORT_FORMAT} | case_json(case)) + "\n"
