"""Logging in and out. A host project's own login takes over through its LOGIN_URL."""

from django.conf import settings
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.views import LoginView, LogoutView, redirect_to_login
from django.http import HttpRequest, HttpResponseBase
from django.urls import reverse

from runs.console import logins
from runs.console.headers import protect


@login_not_required
def log_in(request: HttpRequest) -> HttpResponseBase:
    home = reverse("runsconsole:login").removesuffix("login/")
    if not logins.is_ours():
        # A second password form would be a way round the host's own rules for logging in.
        return redirect_to_login(home)
    view = LoginView.as_view(template_name="runsconsole/login.html", next_page=home)
    return protect(view(request))


@login_not_required
def log_out(request: HttpRequest) -> HttpResponseBase:
    after = settings.LOGOUT_REDIRECT_URL or settings.LOGIN_URL
    return protect(LogoutView.as_view(next_page=after)(request))
