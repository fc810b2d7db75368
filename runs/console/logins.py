"""What the pages know of a visitor's login, whichever form or provider it came from."""

from urllib.parse import urlsplit

from django.conf import settings
from django.http import HttpRequest
from django.middleware.csrf import get_token
from django.shortcuts import resolve_url
from django.urls import reverse
from django.utils.crypto import salted_hmac
from django.utils.http import url_has_allowed_host_and_scheme
from django_htmx.middleware import HtmxDetails


def is_ours() -> bool:
    """Whether people log in with the console's form, and not with a host project's."""
    return resolve_url(settings.LOGIN_URL) == reverse("runsconsole:login")


def way_back(request: HttpRequest) -> str:
    """Where to go after logging in: for a poll or a form, the page that it came from."""
    if htmx := HtmxDetails(request):
        return htmx.current_url_abs_path or request.get_full_path()
    source = request.headers.get("Referer", "")
    if request.method == "POST" and url_has_allowed_host_and_scheme(source, request.get_host()):
        return urlsplit(source)._replace(scheme="", netloc="").geturl()
    return request.get_full_path()


def mark(request: HttpRequest) -> str:
    """A token for this login, by which drafts.js tells that a new one has begun."""
    get_token(request)
    return salted_hmac(__name__, request.META["CSRF_COOKIE"], algorithm="sha256").hexdigest()[:16]
