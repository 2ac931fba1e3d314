from django.db.models import Count, QuerySet
from django.http import HttpResponseBase
from django.shortcuts import get_object_or_404
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import serializers as s
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from accounts.api import grant_of
from badcases import cases, models
from badcases.downloads import set_download
from tracing.analysis.jsontext import Json
from tracing.api.base import PageQuery, Shape, checked_body, page_shape, paged
from tracing.api.shapes import text_or_null
from tracing.api.views import trace_or_404


class NewCase(Shape):
    trace = s.CharField(trim_whitespace=False, help_text="The sender's id of the trace.")
    finding = s.IntegerField(
        required=False,
        min_value=0,
        help_text="An index into its findings; by default, the root cause.",
    )


class Repro(Shape):
    verified = s.BooleanField(help_text="Whether a replay has shown the failure again.")
    request = s.DictField(help_text="A chat completion request, cut at the failing decision.")


class CaseSummary(Shape):
    id = s.IntegerField()
    title = s.CharField(allow_blank=True)
    trace = s.CharField()
    kind = text_or_null()
    layer = text_or_null()
    tool = text_or_null()
    agent = text_or_null()
    prompt_version = text_or_null()
    evidence = text_or_null()


class Case(CaseSummary):
    prompt = text_or_null()
    model = text_or_null()
    settings = s.DictField()
    repro = Repro()
    observed_output = s.DictField(allow_null=True)
    tool_results = s.ListField(child=s.DictField())


class NewSet(Shape):
    name = s.CharField(max_length=100)


class SetMember(Shape):
    case = s.IntegerField(min_value=1)


class RegressionSet(NewSet):
    id = s.IntegerField()
    case_count = s.IntegerField()


def _case(request: Request, pk: int) -> models.Case:
    own = models.Case.objects.filter(project_id=grant_of(request).project_id)
    return get_object_or_404(own.defer("spans"), pk=pk)


def _sets(request: Request) -> QuerySet[models.RegressionSet]:
    return models.RegressionSet.objects.filter(project_id=grant_of(request).project_id)


def _set_json(regression_set: models.RegressionSet) -> Json:
    count = getattr(regression_set, "case_count", None)
    return {
        "id": regression_set.pk,
        "name": regression_set.name,
        "case_count": regression_set.cases.count() if count is None else count,
    }


@extend_schema(tags=["cases"])
class CasesView(APIView):
    @extend_schema(
        operation_id="cases_list",
        summary="List bad cases, newest first",
        parameters=[PageQuery],
        responses=page_shape(CaseSummary),
    )
    def get(self, request: Request) -> Response:
        listed = cases.listed_cases(grant_of(request).project_id)
        return paged(request, listed, "id", cases.case_summary)

    @extend_schema(summary="Make a bad case from a trace", request=NewCase, responses={201: Case})
    def post(self, request: Request) -> Response:
        body = checked_body(NewCase, request)
        case = cases.create_case(trace_or_404(request, body["trace"]), body.get("finding"))
        return Response(cases.case_json(case), 201)


@extend_schema(tags=["cases"])
class CaseView(APIView):
    @extend_schema(summary="Read a bad case", responses=Case)
    def get(self, request: Request, id: int) -> Response:
        return Response(cases.case_json(_case(request, id)))


@extend_schema(tags=["cases"])
class ReproView(APIView):
    @extend_schema(summary="Read a bad case's repro", responses=Repro)
    def get(self, request: Request, id: int) -> Response:
        return Response(cases.repro_json(_case(request, id)))


@extend_schema(tags=["regression sets"])
class SetsView(APIView):
    @extend_schema(
        summary="List regression sets, newest first",
        parameters=[PageQuery],
        responses=page_shape(RegressionSet),
    )
    def get(self, request: Request) -> Response:
        return paged(request, _sets(request).annotate(case_count=Count("cases")), "id", _set_json)

    @extend_schema(
        summary="Make a regression set, or find the one with this name",
        request=NewSet,
        responses={201: RegressionSet},
    )
    def post(self, request: Request) -> Response:
        found, _ = models.RegressionSet.objects.get_or_create(
            project_id=grant_of(request).project_id, **checked_body(NewSet, request)
        )
        return Response(_set_json(found), 201)


@extend_schema(tags=["regression sets"])
class SetCasesView(APIView):
    @extend_schema(summary="Put a case in a set", request=SetMember, responses=RegressionSet)
    def post(self, request: Request, id: int) -> Response:
        regression_set = get_object_or_404(_sets(request), pk=id)
        regression_set.cases.add(_case(request, checked_body(SetMember, request)["case"]))
        return Response(_set_json(regression_set))


@extend_schema(tags=["regression sets"])
class SetExportView(APIView):
    @extend_schema(
        summary="Export a set as JSON Lines, one case a line",
        responses={(200, "application/jsonl"): OpenApiTypes.STR},
    )
    def get(self, request: Request, id: int) -> HttpResponseBase:
        return set_download(get_object_or_404(_sets(request), pk=id))
