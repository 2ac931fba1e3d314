"""Choosing, making and setting up a project."""

from django import forms
from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.db.models import Exists, Max, OuterRef
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.utils.translation import gettext as _
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST
from django_htmx.http import HttpResponseClientRedirect

from accounts import keys
from accounts.access import visible_projects
from accounts.models import Project, Scope
from dashboards.views.base import (
    LAST_PROJECT_COOKIE,
    in_project,
    number_in,
    page,
    require_admin,
    user_of,
)
from tracing.ingest import inbox
from tracing.links import public_url
from tracing.models import Trace
from tracing.traces import status_of


class ProjectForm(forms.ModelForm[Project]):
    class Meta:
        model = Project
        fields = ["name"]


def home(request: HttpRequest) -> HttpResponse:
    """The project that was open last, or else one that has something to show."""
    has_traces = Exists(Trace.objects.filter(project=OuterRef("pk")))
    projects = list(visible_projects(request.user).order_by(has_traces.desc(), "id"))
    if not projects:
        return render(request, "accounts/no_projects.html")
    last = request.COOKIES.get(LAST_PROJECT_COOKIE)
    return redirect("overview", next((p for p in projects if str(p.pk) == last), projects[0]).pk)


def create_project(request: HttpRequest) -> HttpResponse:
    if not request.user.is_superuser:
        raise PermissionDenied
    form = ProjectForm(request.POST if request.method == "POST" else None)
    if form.is_valid():
        return redirect("overview", form.save().pk)
    return render(request, "accounts/new_project.html", {"form": form})


def first_trace_page(
    request: HttpRequest, project: Project, section: str, secret: str = ""
) -> HttpResponse:
    return page(
        request, project, section, "dashboards/first_trace.html", **_setup(request, project, secret)
    )


def _setup(request: HttpRequest, project: Project, secret: str) -> dict[str, object]:
    return {
        "secret": secret,
        "newest_key": lambda: _newest_key(project),
        "server_url": public_url(request, reverse("home")).rstrip("/"),
    }


def _newest_key(project: Project) -> int:
    return int(project.keys.aggregate(last=Max("id", default=0))["last"])


@in_project
def await_first_trace(request: HttpRequest, project: Project) -> HttpResponse:
    if Trace.objects.filter(project=project).exists():
        return HttpResponseClientRedirect(reverse("traces", args=[project.pk]))
    return HttpResponse(status=204)


def _settings_page(request: HttpRequest, project: Project, secret: str = "") -> HttpResponse:
    status = status_of(project.pk)
    return page(
        request,
        project,
        "settings",
        "dashboards/settings.html",
        keys=project.keys.order_by("-id"),
        scopes=Scope.choices,
        status=status,
        waiting=status.pending - status.set_aside,
        set_aside=inbox.set_aside(project.pk).order_by("id")[:50],
        **_setup(request, project, secret),
    )


@in_project
def project_settings(request: HttpRequest, project: Project) -> HttpResponse:
    return _settings_page(request, project)


@never_cache
@in_project
def create_key(request: HttpRequest, project: Project) -> HttpResponse:
    """The key goes straight into the page: a redirect would have to store it on the way."""
    require_admin(request, project)
    if request.POST.get("scope") not in Scope.values:
        return redirect("settings", project.pk)
    # So a reload posts the form again. The form says which key was the newest when it was shown.
    if "newest" in request.POST and number_in(request, "newest") < _newest_key(project):
        messages.info(
            request,
            _("A key was just made, so no other was. If you did not copy it, create a new one."),
        )
        return redirect("overview" if "first" in request.POST else "settings", project.pk)
    _key, secret = keys.create_key(project, Scope(request.POST["scope"]), user_of(request))
    if "first" in request.POST:
        return first_trace_page(request, project, "overview", secret)
    return _settings_page(request, project, secret)


@require_POST
@in_project
def revoke_key(request: HttpRequest, project: Project, pk: int) -> HttpResponse:
    require_admin(request, project)
    keys.revoke_key(get_object_or_404(project.keys, pk=pk), user_of(request))
    messages.success(request, _("The key is revoked."))
    return redirect("settings", project.pk)


@require_POST
@in_project
def replay_set_aside(request: HttpRequest, project: Project) -> HttpResponse:
    require_admin(request, project)
    inbox.replay(project.pk)
    messages.success(request, _("The requests are back in the queue."))
    return redirect("settings", project.pk)
