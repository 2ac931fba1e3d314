"""Answers that belong to no app."""

from django.contrib.auth.decorators import login_not_required, login_required
from django.db import DatabaseError
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from django.views.decorators.csrf import csrf_exempt

from accounts.models import Project
from dashboards.views.projects import home
from tracing.models import InboxRow

_WHERE_TO_SEND = (
    "There is nothing at this path. Send OTLP to /v1/traces, and transcripts to /api/v1/traces."
)


@login_not_required
def health(request: HttpRequest) -> HttpResponse:
    try:
        Project.objects.exists()
        InboxRow.objects.exists()
    except DatabaseError:
        return JsonResponse({"status": "the database is not ready"}, status=503)
    return JsonResponse({"status": "ok"})


@login_not_required
@csrf_exempt
def root(request: HttpRequest) -> HttpResponse:
    """An exporter that was given only the server's address posts here."""
    return (
        login_required(home)(request) if request.method in ("GET", "HEAD") else not_found(request)
    )


def not_found(request: HttpRequest, exception: Exception | None = None) -> HttpResponse:
    if request.method not in ("GET", "HEAD"):
        return JsonResponse({"detail": _WHERE_TO_SEND}, status=404)
    if request.path_info.startswith("/api/"):
        return JsonResponse({"detail": "There is nothing at this path. See /api/docs."}, status=404)
    return render(request, "404.html", status=404)
