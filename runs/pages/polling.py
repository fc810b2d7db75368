"""Tells a live region when to stop."""

from django_htmx.http import HTMX_STOP_POLLING

from runs.pages.guard import PageRequest


def status(request: PageRequest, over: bool) -> int:
    return HTMX_STOP_POLLING if over and request.htmx else 200
