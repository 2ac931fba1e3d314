"""What every page inside a project shares."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, wraps
from typing import Any
from urllib.parse import urlencode

from django.contrib import messages
from django.core.exceptions import BadRequest, PermissionDenied
from django.forms import BaseForm
from django.http import HttpRequest, HttpResponse, HttpResponseBase, HttpResponseRedirect
from django.shortcuts import get_object_or_404
from django.template.response import TemplateResponse
from django.utils.http import url_has_allowed_host_and_scheme
from django.utils.translation import gettext

from accounts.access import can_change, can_manage, visible_projects
from accounts.models import Project, User
from dashboards.forms.fields import first_error
from dashboards.periods import RANGES
from dashboards.scope import Scope
from tracing.analysis.limits import BadInputError
from tracing.ingest import inbox
from tracing.traces import status_of
from tracing.wording import error_in_words

LAST_PROJECT_COOKIE = "misstep_project"

# By the URL's name. When htmx posts to these, they only draw a preview or an estimate.
PREVIEWS = {"case-estimate", "case-try", "playbook-edit", "playbook-new", "run-new", "step-try"}
# Opening these claims a trace in the review queue.
CLAIMING = {"review-next", "review-trace"}

View = Callable[..., HttpResponseBase]


def in_project(view: View) -> View:
    """Give the view its project. To an outsider, it does not exist. A viewer changes nothing."""

    @wraps(view)
    def checked(request: HttpRequest, project_id: int, **path: Any) -> HttpResponseBase:
        project = get_object_or_404(visible_projects(request.user), pk=project_id)
        if _is_a_change(request) and not can_change(request.user, project):
            raise PermissionDenied(gettext("A viewer cannot do this. Ask an admin of the project."))
        try:
            return view(request, project, **path)
        except BadInputError as error:
            raise BadRequest from error

    return checked


def _is_a_change(request: HttpRequest) -> bool:
    name = request.resolver_match.url_name if request.resolver_match else None
    if request.method in ("GET", "HEAD"):
        return name in CLAIMING
    return not (name in PREVIEWS and request.headers.get("HX-Request"))


def page(
    request: HttpRequest, project: Project, section: str, template: str, /, **context: Any
) -> TemplateResponse:
    shell = {
        "project": project,
        "projects": visible_projects(request.user),
        "section": section,
        "is_viewer": not can_change(request.user, project),
        "can_manage": cache(lambda: can_manage(request.user, project)),  # few pages ask
        "has_set_aside": inbox.set_aside(project.pk).exists,
    }
    response = TemplateResponse(request, template, shell | context)
    response.set_cookie(LAST_PROJECT_COOKIE, str(project.pk), max_age=365 * 86400, samesite="Lax")
    return response


def scoped_page(
    request: HttpRequest,
    project: Project,
    scope: Scope,
    section: str,
    template: str,
    /,
    **context: Any,
) -> TemplateResponse:
    """One with a time range and filters, which its links to the other sections keep."""
    return page(request, project, section, template, **scope_context(request, scope) | context)


def scope_context(request: HttpRequest, scope: Scope) -> dict[str, Any]:
    chosen = scope.filters | (scope.times if "range" in request.GET else {})
    return {
        "scope": scope,
        "ranges": RANGES,
        "carried": urlencode(chosen),
        # Only an empty list asks.
        "status_of_project": lambda: status_of(scope.catalogue.project_id),
    }


def back(request: HttpRequest, otherwise: str) -> HttpResponse:
    """To the page whose form this was."""
    url = request.POST.get("next") or request.GET.get("next", "")
    return HttpResponseRedirect(url if url_has_allowed_host_and_scheme(url, None) else otherwise)


def is_number(text: str) -> bool:
    return text.isascii() and text.isdigit() and len(text) < 15


def number_in(request: HttpRequest, name: str, default: int = 0) -> int:
    text = (request.POST if request.method == "POST" else request.GET).get(name, "")
    return int(text) if is_number(text) else default


def numbers_in(request: HttpRequest, name: str) -> list[int]:
    return [int(text) for text in request.POST.getlist(name) if is_number(text)]


def user_of(request: HttpRequest) -> User | None:
    return request.user if isinstance(request.user, User) else None


@contextmanager
def reporting(request: HttpRequest) -> Iterator[None]:
    """Show a refusal on the next page, and go on after the block."""
    try:
        yield
    except BadInputError as error:
        messages.error(request, error_in_words(error))


def cleaned(form: BaseForm) -> dict[str, Any]:
    if not form.is_valid():
        raise BadInputError(first_error(form))
    return form.cleaned_data


def require_admin(request: HttpRequest, project: Project) -> None:
    if not can_manage(request.user, project):
        raise PermissionDenied
