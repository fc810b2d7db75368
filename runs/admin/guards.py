"""What the console's own pages enforce, for the pages of Django's admin."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse, HttpResponseBase, HttpResponseRedirect
from django.urls import URLPattern

from approvals import roles
from ledger.errors import Refused
from runs.access import admins, sessions

View = Callable[..., HttpResponseBase]


def guarded(patterns: list[URLPattern], guard: Callable[[View], View]) -> list[URLPattern]:
    for pattern in patterns:
        pattern.callback = guard(pattern.callback)
    return patterns


def second_factor_detour(request: HttpRequest) -> HttpResponse | None:
    """The admin has a login form of its own, which asks for no code."""
    if not request.user.is_authenticated or vars(request).get("runsconsole_factor_checked"):
        return None
    vars(request)["runsconsole_factor_checked"] = True
    factor_state = sessions.check(request, roles.grants_of(request.user))
    address = sessions.page_for(factor_state, request.get_full_path())
    return HttpResponseRedirect(address) if address else None


def after_second_factor(view: View) -> View:
    @wraps(view)
    def checked(request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
        return second_factor_detour(request) or view(request, *args, **kwargs)

    return checked


def keeping_an_admin(view: View) -> View:
    @wraps(view)
    def checked(request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
        if request.method != "POST":
            return view(request, *args, **kwargs)
        session_key = request.session.session_key
        try:
            with admins.keeping_an_admin():
                return view(request, *args, **kwargs)
        except Refused as refusal:
            if request.session.session_key != session_key:  # The new one was rolled back too.
                request.session = type(request.session)(session_key)
            list(messages.get_messages(request))  # Drops the view's message of success.
            messages.error(request, f"Nothing was changed. {refusal}")
            return HttpResponseRedirect(request.get_full_path())

    return checked
