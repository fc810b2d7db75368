"""Where a page leads next: back to a list, on to a preview, or to the end of its polling."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlencode

from django.contrib import messages
from django.urls import reverse
from django.utils.http import url_has_allowed_host_and_scheme
from django_htmx.http import HTMX_STOP_POLLING

from ledger.common.text import clean
from ledger.errors import NotAllowed, NotFound, Refused
from runs.console.decorators import PageRequest
from runs.models import Run


def poll_status(request: PageRequest, over: bool) -> int:
    return HTMX_STOP_POLLING if over and request.htmx else 200


def back(request: PageRequest) -> str:
    given = request.POST.get("back", "")
    ours = given.startswith("/") and given.isprintable() and given == clean(given, 8000)
    safe = ours and url_has_allowed_host_and_scheme(given, allowed_hosts=None)
    return given if safe else reverse("runsconsole:inbox")


@contextmanager
def refusal_as_message(request: PageRequest) -> Iterator[None]:
    """What the person can put right is said on the page that they came from."""
    try:
        yield
    except (NotAllowed, NotFound):
        raise
    except Refused as refusal:
        messages.warning(request, clean(refusal))


def action_url(run: Run, name: str, step: str = "", item: str = "", *, cause: str = "") -> str:
    url = reverse("runsconsole:action", args=[run.pk, name])
    given = {"step": step, "item": item, "cause": cause}
    query = urlencode({key: value for key, value in given.items() if value})
    return f"{url}?{query}" if query else url


def say_once(request: PageRequest, text: str) -> None:
    """Show a message of success, unless a double click has queued the same one already."""
    storage: Any = messages.get_messages(request)
    waiting = [str(message) for message in storage]
    storage.used = False
    if text not in waiting:
        messages.success(request, text)
