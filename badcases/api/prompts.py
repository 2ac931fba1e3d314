from django.db import transaction
from django.db.models import Count, Prefetch, QuerySet
from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema
from rest_framework import serializers as s
from rest_framework.exceptions import NotFound
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from accounts.api import grant_of
from accounts.models import Scope
from badcases import prompts
from badcases.api.cases import case_or_404
from badcases.api.sets import set_or_404
from badcases.models import Case, Label
from tracing.analysis.jsontext import Json
from tracing.analysis.statistics import Rate
from tracing.api.base import PageQuery, Shape, checked, checked_body, page_shape, paged
from tracing.api.shapes import event_json
from tracing.clock import to_iso
from tracing.models import Prompt, PromptVersion
from tracing.registry.comparison import Side, what_moved
from tracing.selection import Catalogue


class PromptSummary(Shape):
    id = s.IntegerField()
    name = s.CharField()
    version_count = s.IntegerField()


class PromptDetail(PromptSummary):
    versions = s.ListField(child=s.DictField())
    labels = s.DictField(child=s.CharField(allow_null=True))
    history = s.ListField(child=s.DictField())


class NewVersion(Shape):
    name = s.CharField(help_text="The prompt's. It is made if it is new.")
    text = s.CharField()
    note = s.CharField(default="", allow_blank=True, max_length=2000)
    cases = s.ListField(
        child=s.IntegerField(min_value=1, max_value=2**62), default=list, max_length=200
    )


class PromptText(Shape):
    id = s.IntegerField(help_text="The prompt's.")
    name = s.CharField()
    version = s.CharField()
    text = s.CharField()


class LabelQuery(Shape):
    name = s.CharField(required=False)
    label = s.CharField(default="production")  # type: ignore[assignment]


class LabelChange(Shape):
    label = s.CharField()  # type: ignore[assignment]
    version = s.CharField(required=False, help_text="Move it here.")
    override = s.CharField(
        default="", max_length=2000, help_text="Why, if it lacks the run that it requires."
    )
    roll_back = s.BooleanField(default=False)
    required_set = s.IntegerField(required=False, allow_null=True, min_value=1, max_value=2**62)


class VersionPair(Shape):
    old = s.CharField(required=False, help_text="By default, the version before the new one.")
    new = s.CharField(required=False, help_text="By default, the latest.")


class PromptComparison(Shape):
    old = s.DictField()
    new = s.DictField()
    moved = s.ListField(
        child=s.DictField(),
        allow_null=True,
        help_text="Null if there is too little traffic to tell.",
    )


def _prompts(request: Request) -> QuerySet[Prompt]:
    own = Prompt.objects.filter(project_id=grant_of(request).project_id)
    return own.annotate(version_count=Count("versions"))


def _summary(prompt: Prompt) -> Json:
    return {name: getattr(prompt, name) for name in ("id", "name", "version_count")}


def _detail(prompt: Prompt) -> Json:
    return _summary(prompt) | {
        "versions": [
            {"version": each.name, "source": each.source, "text": each.text, "note": each.note}
            | {
                "created_at": to_iso(each.created_ms),
                "cases": [case.pk for case in each.cases.all()],
            }
            for each in prompt.versions.prefetch_related(
                Prefetch("cases", Case.objects.only("id"))
            ).order_by("created_ms", "id")
        ],
        "labels": dict(prompt.labels.values_list("name", "version__name")),
        "history": list(map(event_json, prompt.events.select_related("author").order_by("id"))),
    }


def _text(version: PromptVersion) -> Json:
    return {
        "id": version.prompt_id,
        "name": version.prompt.name,
        "version": version.name,
        "text": version.text,
    }


@extend_schema(tags=["prompts"])
class PromptsView(APIView):
    @extend_schema(
        operation_id="prompts_list",
        summary="List prompts",
        parameters=[PageQuery],
        responses=page_shape(PromptSummary),
    )
    def get(self, request: Request) -> Response:
        return paged(request, _prompts(request), "id", _summary)

    @extend_schema(
        summary="Write a new version of a prompt", request=NewVersion, responses={201: PromptText}
    )
    def post(self, request: Request) -> Response:
        body = checked_body(NewVersion, request)
        cases = [case_or_404(request, pk) for pk in body["cases"]]
        made = prompts.create_version(
            grant_of(request).project_id, body["name"], body["text"], body["note"], cases, None
        )
        return Response(_text(made), 201)


@extend_schema(tags=["prompts"])
class PromptView(APIView):
    @extend_schema(summary="Read a prompt's versions, labels and history", responses=PromptDetail)
    def get(self, request: Request, id: int) -> Response:
        return Response(_detail(get_object_or_404(_prompts(request), pk=id)))


@extend_schema(tags=["prompts"])
class LabelsView(APIView):
    @extend_schema(
        summary="Move a label, roll it back, or make it require a run",
        request=LabelChange,
        responses=PromptDetail,
    )
    def post(self, request: Request, id: int) -> Response:
        prompt = get_object_or_404(_prompts(request), pk=id)
        body = checked_body(LabelChange, request)
        with transaction.atomic():
            if body["roll_back"]:
                prompts.roll_back(prompt, body["label"], None)
            if body.get("required_set"):
                prompts.require_run(
                    prompt, body["label"], set_or_404(request, body["required_set"]), None
                )
            if "version" in body:
                version = get_object_or_404(prompt.versions, name=body["version"])
                prompts.move_label(version, body["label"], None, body["override"])
            if body.get("required_set", 0) is None:
                prompts.require_run(prompt, body["label"], None, None)
        return Response(_detail(prompt))


@extend_schema(tags=["prompts"])
class ComparisonView(APIView):
    @extend_schema(
        summary="Compare two versions in production",
        parameters=[VersionPair],
        responses=PromptComparison,
    )
    def get(self, request: Request, id: int) -> Response:
        prompt = get_object_or_404(_prompts(request), pk=id)
        query, catalogue = checked(VersionPair, request.query_params), Catalogue(prompt.project_id)
        old, new = (
            Side(each.prompt.name, each.name, catalogue)
            for each in prompt.pair(query.get("old", ""), query.get("new", ""))
        )
        moved = what_moved(old, new)

        def rate_json(rate: Rate) -> Json:
            return rate._asdict() | {"interval": rate.interval}

        sides = {
            name: {
                "version": side.labels["prompt_version"],
                "failed": rate_json(side.rate("outcome", outcome="failed")),
            }
            | {
                "kinds": {
                    kind: rate_json(side.rate("kind", kind=kind))
                    for kind in sorted(side.values("kind", "kind"))
                }
            }
            for name, side in (("old", old), ("new", new))
        }
        listed = [
            {
                "issue": m.issue.pk,
                "kind": m.issue.kind,
                "how": m.how,
                "old": rate_json(m.old),
                "new": rate_json(m.new),
            }
            for m in moved or ()
        ]
        return Response(sides | {"moved": None if moved is None else listed})


@extend_schema(tags=["prompts"])
class LabelledView(APIView):
    # An agent needs its prompt, and should hold no key that reads traces.
    read_scopes = (Scope.READ, Scope.INGEST)

    @extend_schema(
        summary="Fetch the version that a label points to",
        parameters=[LabelQuery],
        responses=PromptText,
    )
    def get(self, request: Request) -> Response:
        query = checked(LabelQuery, request.query_params)
        labels = Label.objects.filter(
            prompt__project_id=grant_of(request).project_id
        ).select_related("version__prompt")
        label = labels.filter(prompt__name=query.get("name", ""), name=query["label"]).first()
        if label is None or label.version is None:
            raise NotFound("No prompt of that name has that label.")
        return Response(_text(label.version))
