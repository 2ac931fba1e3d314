"""Signing in, and joining by invitation."""

from typing import Any
from urllib.parse import urljoin

from django.conf import settings
from django.contrib.auth import login, views
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.forms import AuthenticationForm, PasswordChangeForm, UserCreationForm
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse, reverse_lazy
from django.utils.http import url_has_allowed_host_and_scheme
from django.utils.translation import gettext_lazy, ngettext_lazy
from django.views.decorators.cache import never_cache
from django.views.decorators.debug import sensitive_post_parameters

from accounts import audit, members, oidc, throttle
from accounts.models import User

# Django's own Chinese lacks this one, and marking it here puts it in our catalogue.
ngettext_lazy(
    "This password is too short. It must contain at least %d character.",
    "This password is too short. It must contain at least %d characters.",
)

_PROVIDER_FAILURES = {
    "access_denied": gettext_lazy("You cancelled it, or your provider did not let you in."),
    "account_disabled": gettext_lazy("Your account on this server is disabled."),
    "mismatching_state": gettext_lazy("The sign-in has expired, or began in another browser."),
    "provider_unreachable": gettext_lazy("This server could not reach your provider."),
}


def _audit_sign_in(request: HttpRequest, user: User | None, action: str, **values: str) -> None:
    audit.record(None, user, action, address=throttle.address_of(request), **values)


class SignInView(views.LoginView):
    template_name = "accounts/sign_in.html"

    def get_context_data(self, **context: Any) -> dict[str, Any]:
        return super().get_context_data(has_provider=bool(settings.OIDC_ISSUER), **context)

    def post(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        form = self.get_form()
        # As the form reads it, or each way to spell one name would have a limit of its own.
        name = form.fields["username"].to_python(request.POST.get("username")) or ""
        attempt = throttle.Attempt(request, name)
        if not attempt.begin():
            seconds = int(throttle.WINDOW.total_seconds())
            context = self.get_context_data(form=AuthenticationForm(), wait_minutes=seconds // 60)
            return self.render_to_response(context, status=429, headers={"Retry-After": seconds})
        if not form.is_valid():
            # A name that is no user's is left out: it may be a password in the wrong field.
            meant = User.objects.filter(username=form.cleaned_data.get("username")).first()
            _audit_sign_in(request, meant, "sign_in_failed", method="password")
            return self.form_invalid(form)
        response = self.form_valid(form)
        attempt.succeed(response)
        _audit_sign_in(request, form.get_user(), "signed_in", method="password")
        return response


class PasswordView(views.PasswordChangeView):
    template_name = "accounts/password.html"
    success_url = reverse_lazy("home")

    def form_valid(self, form: PasswordChangeForm) -> HttpResponse:
        response = super().form_valid(form)
        audit.record(None, self.request.user, "password_changed")
        return response


def _provider_failed(request: HttpRequest, error: oidc.ProviderError, status: int) -> HttpResponse:
    context = {"code": error, "reason": _PROVIDER_FAILURES.get(str(error))}
    return render(request, "accounts/provider_failed.html", context, status=status)


@login_not_required
@never_cache
def sign_in_at_provider(request: HttpRequest) -> HttpResponse:
    if not settings.OIDC_ISSUER:
        raise Http404
    request.session["after_provider"] = request.GET.get("next", "")
    server = settings.PUBLIC_URL or request.build_absolute_uri()
    try:
        return oidc.redirect_to_provider(request, urljoin(server, reverse("oidc-callback")))
    except oidc.ProviderError as error:
        return _provider_failed(request, error, status=502)


@login_not_required
@never_cache
def return_from_provider(request: HttpRequest) -> HttpResponse:
    if not settings.OIDC_ISSUER:
        raise Http404
    wanted = request.session.pop("after_provider", None)
    try:
        user = oidc.user_from_callback(request)
    except oidc.ProviderError as error:
        if wanted is not None:  # a stray request is no sign-in
            _audit_sign_in(request, None, "sign_in_failed", method="oidc", reason=str(error))
        return _provider_failed(request, error, status=400)
    login(request, user)
    _audit_sign_in(request, user, "signed_in", method="oidc")
    is_local = url_has_allowed_host_and_scheme(wanted, None) and wanted.startswith("/")
    return redirect(wanted if is_local else "home")


class NewUserForm(UserCreationForm[User]):
    class Meta:
        model = User
        fields = ["username"]


@login_not_required
@never_cache
@sensitive_post_parameters()
def join(request: HttpRequest) -> HttpResponse:
    """Only a post uses the link up, since chat apps open links to preview them.

    The token is in the query, which no log line holds.
    """
    if invitation := members.invitation_for(request.GET.get("token", "")):
        is_post, user = request.method == "POST", request.user
        form = NewUserForm(request.POST if is_post else None)
        if not (is_post and (user.is_authenticated or form.is_valid())):
            context = {
                "invitation": invitation,
                "form": form,
                "has_provider": bool(settings.OIDC_ISSUER),
            }
            return render(request, "accounts/join.html", context)
        joiner = user if isinstance(user, User) else form.save(commit=False)
        if members.accept(invitation, joiner):
            if joiner is not user:
                login(request, joiner)
                _audit_sign_in(request, joiner, "signed_in", method="invitation")
            return redirect("overview", invitation.project_id)
    return render(request, "accounts/invitation_gone.html", status=404)
