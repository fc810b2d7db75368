"""Asks for the second factor on every page of the stand-alone site's admin, Django's own too."""

from collections.abc import Callable

from django.http import HttpRequest, HttpResponseBase
from django.urls import reverse

from runs.admin.guards import second_factor_detour

Handler = Callable[[HttpRequest], HttpResponseBase]


def middleware(get_response: Handler) -> Handler:
    def respond(request: HttpRequest) -> HttpResponseBase:
        in_admin = request.path.startswith(reverse("admin:index"))
        return (in_admin and second_factor_detour(request)) or get_response(request)

    return respond
