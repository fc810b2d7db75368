"""The API's addresses, each behind one wrapper that leaves no error in another form."""

from collections.abc import Callable
from typing import Any, NoReturn

from django.contrib.auth.decorators import login_not_required
from django.db import transaction
from django.http import Http404, HttpRequest, HttpResponseBase
from django.urls import URLPattern, include, path, re_path
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_safe

from runs.api import limits, problems
from runs.api.document import api

View = Callable[..., HttpResponseBase]


def _guarded(view: View) -> View:
    def guarded(request: HttpRequest, **kwargs: Any) -> HttpResponseBase:
        try:
            limits.check_declared_size(request)
            response = view(request, **kwargs)
            if response.status_code == 405:
                allowed = ", ".join(sorted(response["Allow"].split(", ")))
                raise problems.Problem(405, f"This address takes {allowed}.", {"Allow": allowed})
        except Exception as error:
            response = problems.respond(request, error)
        response["Cache-Control"] = "no-store"
        return response

    # Tokens stand in for a host's login and CSRF check, and services make their own transactions.
    return transaction.non_atomic_requests(login_not_required(csrf_exempt(guarded)))


def _nowhere(request: HttpRequest) -> NoReturn:
    raise Http404


def _operations() -> list[Any]:
    patterns = api.urls[0]
    for pattern in patterns:
        assert isinstance(pattern, URLPattern)
        is_document = pattern.name == "openapi-json"
        pattern.callback = _guarded(
            require_safe(pattern.callback) if is_document else pattern.callback
        )
    return patterns


urlpatterns = [path("v1/", include((_operations(), "api"))), re_path("^", _guarded(_nowhere))]
