"""The API of ask, playbooks and alerts."""

from django.http import Http404
from django.shortcuts import get_object_or_404
from django.urls import reverse
from drf_spectacular.utils import extend_schema
from rest_framework import serializers as s
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from accounts.api import grant_of
from badcases.api.shapes import case_summary
from badcases.playbooks import library
from badcases.playbooks.document import MAX_LENGTH, Playbook, read_playbook
from dashboards import ask, playbook_view
from dashboards.alerts import incidents
from dashboards.alerts.message import sentence_of
from dashboards.changes import ShownChange, effect_of
from dashboards.models import Incident
from dashboards.scope import Scope
from tracing.analysis.jsontext import Json
from tracing.analysis.limits import BadInputError
from tracing.api.base import PageQuery, Shape, checked, checked_body, page_shape, paged
from tracing.api.issues import issue_json, issue_or_404
from tracing.clock import to_iso
from tracing.investigation import Investigation
from tracing.links import public_url
from tracing.selection import Catalogue, Selection


class Question(Shape):
    q = s.CharField(
        default="",
        allow_blank=True,
        help_text="In English or Chinese. Its first 500 characters count.",
    )


class LanguageQuery(Shape):
    lang = s.ChoiceField(library.LANGUAGES, default="en")


class PlaybookSummary(Shape):
    slug = s.CharField()
    title = s.CharField()
    kind = s.CharField(allow_null=True)
    language = s.CharField()
    first_step = s.CharField(allow_blank=True)
    url = s.CharField()


class PlaybookText(PlaybookSummary):
    markdown = s.CharField()


class NewPlaybookText(Shape):
    markdown = s.CharField(max_length=MAX_LENGTH, help_text="With its front matter.")


class Answer(Shape):
    is_guess = s.BooleanField(help_text="It names nothing, and no playbook fits it closely.")
    issues = s.ListField(
        child=s.DictField(), help_text="Each with `recent_traces`, of the last 24 hours."
    )
    cases = s.ListField(child=s.DictField())
    playbooks = PlaybookSummary(many=True)
    tools = s.ListField(child=s.DictField(), help_text="The last 24 hours, and the 24 before.")
    changes = s.ListField(child=s.DictField())


class Alert(Shape):
    id = s.IntegerField()
    title = s.CharField()
    opened_at = s.DateTimeField()
    ended_at = s.DateTimeField(allow_null=True)
    acknowledged = s.BooleanField()
    signals = s.ListField(child=s.DictField())


def _summary(request: Request, playbook: Playbook) -> Json:
    path = reverse("playbook", args=[grant_of(request).project_id, playbook.slug])
    return {name: getattr(playbook, name) for name in ("slug", "title", "language")} | {
        "kind": playbook.kind or None,
        "first_step": playbook.first_step({}),
        "url": public_url(request._request, path),
    }


def _language(request: Request) -> str:
    return str(checked(LanguageQuery, request.query_params)["lang"])


def _change_json(request: Request, change: ShownChange, catalogue: Catalogue) -> Json:
    details = [template % values for template, values in change.sentences]
    if pair := change.prompt_change:
        details.append(effect_of(catalogue, pair.prompt, pair.old, pair.new))
    return {
        "title": change.title,
        "at": to_iso(change.at_ms),
        "details": details,
        "url": public_url(request._request, change.url),
    }


@extend_schema(tags=["ask"])
class AskView(APIView):
    @extend_schema(
        summary="Find the issues, cases and playbooks that fit a question",
        parameters=[Question],
        responses=Answer,
    )
    def get(self, request: Request) -> Response:
        scope = Scope.of(request._request, grant_of(request).project_id, "24h")
        answer = ask.Answer(scope, checked(Question, request.query_params)["q"])
        return Response(
            {
                "is_guess": answer.is_guess,
                "issues": [
                    issue_json(each.issue) | {"recent_traces": each.traces}
                    for each in answer.issues
                ],
                "cases": [case_summary(each) | {"fix": each.fix or None} for each in answer.cases],
                "playbooks": [_summary(request, each) for each in answer.playbooks],
                "tools": [
                    {"id": tool.pk, "name": tool.name}
                    | dict(
                        zip(
                            ("calls", "success", "calls_before", "success_before", "p95_ms"),
                            (f.value for f in figures),
                            strict=True,
                        )
                    )
                    for tool, *figures in answer.tools
                ],
                "changes": [
                    _change_json(request, each, answer.scope.catalogue) for each in answer.changes
                ],
            }
        )


@extend_schema(tags=["playbooks"], parameters=[LanguageQuery])
class PlaybooksView(APIView):
    @extend_schema(
        operation_id="playbooks_list",
        summary="List playbooks",
        responses=page_shape(PlaybookSummary),
    )
    def get(self, request: Request) -> Response:
        found = library.Library(grant_of(request).project_id).listed(_language(request))
        return Response({"results": [_summary(request, each) for each in found], "next": None})


@extend_schema(tags=["playbooks"], parameters=[LanguageQuery], responses=PlaybookText)
class PlaybookView(APIView):
    @extend_schema(summary="Export a playbook")
    def get(self, request: Request, slug: str) -> Response:
        found = library.Library(grant_of(request).project_id).get(
            slug, _language(request), exactly="lang" in request.query_params
        )
        if found is None:
            raise Http404
        return Response(_summary(request, found) | {"markdown": found.as_markdown()})

    @extend_schema(summary="Write or replace a playbook", request=NewPlaybookText)
    def put(self, request: Request, slug: str) -> Response:
        found = read_playbook(
            checked_body(NewPlaybookText, request)["markdown"], slug, _language(request)
        )
        if found.slug != slug:
            raise BadInputError(f"its front matter has the slug {found.slug}")
        library.save(grant_of(request).project_id, (slug, found.language), found, None)
        return Response(_summary(request, found) | {"markdown": found.as_markdown()})


@extend_schema(tags=["playbooks"], parameters=[LanguageQuery], responses=PlaybookText)
class IssuePlaybookView(APIView):
    @extend_schema(summary="Read an issue's best playbook, filled in")
    def get(self, request: Request, id: int) -> Response:
        issue = issue_or_404(request, id)
        found = library.Library(issue.project_id).for_issue(issue, _language(request))[0]
        suspects = Investigation(issue, Selection(Catalogue(issue.project_id))).suspects
        fillings, links = (
            playbook_view.fillings_for(issue, suspects),
            playbook_view.Links(issue.project_id, found, issue),
        )
        site = public_url(request._request, "/").rstrip("/")
        markdown = playbook_view.filled_markdown(found, links, fillings, site)
        return Response(
            _summary(request, found)
            | {"first_step": found.first_step(fillings), "markdown": markdown}
        )


def _alert_json(incident: Incident) -> Json:
    signals = incident.ranked_signals()
    return {
        "id": incident.pk,
        "title": sentence_of(signals[0]),
        "opened_at": to_iso(incident.opened_ms),
        "ended_at": to_iso(incident.ended_ms) if incident.ended_ms else None,
        "acknowledged": incident.acknowledged_ms is not None,
        "signals": [
            {"rule": each.type, "title": sentence_of(each), "issue": each.issue_id}
            for each in signals
        ],
    }


@extend_schema(tags=["alerts"])
class AlertsView(APIView):
    @extend_schema(
        summary="List incidents, newest first", parameters=[PageQuery], responses=page_shape(Alert)
    )
    def get(self, request: Request) -> Response:
        own = Incident.objects.filter(project_id=grant_of(request).project_id)
        return paged(request, own.prefetch_related("signals"), "id", _alert_json)


@extend_schema(tags=["alerts"])
class AcknowledgeView(APIView):
    @extend_schema(summary="Acknowledge an incident", request=None, responses=Alert)
    def post(self, request: Request, id: int) -> Response:
        incident = get_object_or_404(Incident, project_id=grant_of(request).project_id, pk=id)
        incidents.acknowledge(incident, None)
        incident.refresh_from_db()
        return Response(_alert_json(incident))
