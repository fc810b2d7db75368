"""The decorator that every page goes through: login, role, refusals and headers."""

from collections.abc import Callable
from contextlib import nullcontext
from functools import wraps
from typing import Any
from urllib.parse import urlsplit

from django.conf import settings
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.views import redirect_to_login
from django.db import OperationalError, transaction
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBase, HttpResponseRedirect
from django.shortcuts import resolve_url
from django.views.decorators.csrf import csrf_protect
from django.views.decorators.http import require_http_methods
from django_htmx.http import HttpResponseClientRedirect
from django_htmx.middleware import HtmxDetails

from approvals import second_factor
from approvals.models import Role
from ledger.errors import Refused
from runs.access import sessions
from runs.access.sessions import FactorState
from runs.console.errors import disk_full, refusal
from runs.console.headers import protect
from runs.console.logins import way_back
from runs.console.visitor import Visitor
from runs.system import disk

View = Callable[..., HttpResponseBase]


class PageRequest(HttpRequest):
    """What `page` hands to a view."""

    visitor: Visitor
    htmx: HtmxDetails
    factor_state: FactorState


def page(
    role: str | None = Role.VIEWER,
    methods: tuple[str, ...] = ("GET",),
    *,
    settles: FactorState | None = None,
) -> Callable[[View], View]:
    """Require a login, its second factor and the role for some workflow. Show refusals as pages.

    A login whose factor is in the state `settles` may open the page, since it ends that state.
    """

    def decorate(view: View) -> View:
        allowed = [*methods, "HEAD"] if "GET" in methods else list(methods)
        checked = require_http_methods(allowed)(csrf_protect(_with_plain_line_breaks(view)))

        @wraps(view)
        def guarded(request: PageRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
            request.htmx = HtmxDetails(request)
            try:
                if not request.user.is_authenticated:
                    return protect(_to_login(request))
                visitor = Visitor(request.user)
                if detour := _detour(request, visitor, settles):
                    return protect(detour)
                if request.factor_state != settles:  # Until then, the page has no navigation.
                    request.visitor = visitor
                if role:
                    visitor.require(role)
                passed = request.factor_state == FactorState.PASSED
                with second_factor.shown_by(request.user) if passed else nullcontext():
                    return protect(checked(request, *args, **kwargs))
            except (Refused, Http404) as error:
                return protect(refusal(request, error))
            except OperationalError as error:
                if not disk.caused(error):
                    raise
                return disk_full()

        # Services make their own transactions, and a host's login middleware would answer a poll
        # with the login form: the page opts out of both, and does each job itself.
        return transaction.non_atomic_requests(login_not_required(guarded))

    return decorate


def _detour(
    request: PageRequest, visitor: Visitor, settles: FactorState | None
) -> HttpResponse | None:
    """A redirect to the second factor's page, unless the login has passed it or needs none."""
    request.factor_state = sessions.check(request, visitor.grants)
    if request.factor_state == FactorState.LOGGED_OUT:
        return _to_login(request)
    address = sessions.page_for(request.factor_state, way_back(request))
    if not address or request.factor_state == settles:
        return None
    return HttpResponseClientRedirect(address) if request.htmx else HttpResponseRedirect(address)


def _with_plain_line_breaks(view: View) -> View:
    """A browser counts a line break as one character against a limit, and then sends two."""

    @wraps(view)
    def normalized(request: PageRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
        if request.method == "POST":
            posted: Any = request.POST.copy()
            for name, values in request.POST.lists():
                posted.setlist(name, [value.replace("\r\n", "\n") for value in values])
            request.POST = posted
        return view(request, *args, **kwargs)

    return normalized


def _to_login(request: PageRequest) -> HttpResponse:
    back = way_back(request)
    if urlsplit(resolve_url(settings.LOGIN_URL)).netloc:
        back = request.build_absolute_uri(back)
    redirect = redirect_to_login(back)
    return HttpResponseClientRedirect(redirect.url) if request.htmx else redirect
