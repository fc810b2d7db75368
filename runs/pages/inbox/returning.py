"""Leads back to the page that a form was on, with its filters."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.contrib import messages
from django.urls import reverse
from django.utils.http import url_has_allowed_host_and_scheme

from ledger.errors import NotAllowed, NotFound, Refused
from ledger.text import clean
from runs.pages.guard import PageRequest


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
