"""What a login still owes of its second factor.

The pages ask, and not a login form, so it holds for every way of logging in: ours, the admin's, a
sign-on provider's and a host project's.
"""

from enum import Enum, auto
from urllib.parse import urlencode

from django.contrib import auth
from django.http import HttpRequest
from django.middleware.csrf import rotate_token
from django.urls import reverse
from django.views.decorators.debug import sensitive_variables

from approvals import second_factor
from approvals.models import SecondFactor
from ledger.common import encryption
from runs.access import totp

_PASSED, _OFFERED = "runsconsole_second_factor", "runsconsole_offered_secret"


class Standing(Enum):
    NOT_NEEDED = auto()
    PASSED = auto()
    OWES_CODE = auto()
    OWES_SETUP = auto()
    LOGGED_OUT = auto()


_PAGES = {Standing.OWES_CODE: "runsconsole:code", Standing.OWES_SETUP: "runsconsole:second_factor"}


def check(request: HttpRequest, grants: set[tuple[str, str]]) -> Standing:
    """A login that passed a factor which is gone is ended: it may be on the phone that was lost."""
    factor, passed = totp.factor_of(request.user), request.session.get(_PASSED)
    if passed and not (factor and passed == str(factor.pk)):
        auth.logout(request)
        return Standing.LOGGED_OUT
    if factor:
        return Standing.PASSED if passed else Standing.OWES_CODE
    return Standing.OWES_SETUP if second_factor.is_required_of(grants) else Standing.NOT_NEEDED


def page_for(standing: Standing, back: str) -> str:
    """The address at which to give what is owed; empty if nothing is."""
    page = _PAGES.get(standing)
    return f"{reverse(page)}?{urlencode({'next': back})}" if page else ""


def note_passed(request: HttpRequest, factor: SecondFactor) -> None:
    """As at a login, whoever knew the session's key before gains nothing by it."""
    request.session.cycle_key()
    rotate_token(request)
    request.session[_PASSED] = str(factor.pk)
    request.session.pop(_OFFERED, None)


def note_removed(request: HttpRequest) -> None:
    request.session.pop(_PASSED, None)


@sensitive_variables()
def offered_secret(request: HttpRequest) -> str:
    """The same until it is taken up, so that a reload does not void a QR code that was scanned."""
    try:
        return encryption.unseal(request.session[_OFFERED])
    except (KeyError, encryption.Unopenable):
        secret = totp.new_secret()
        request.session[_OFFERED] = encryption.seal(secret)
        return secret
