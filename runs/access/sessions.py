"""Whether a login has passed its second factor.

Each page checks that, so it holds for every way of logging in: our form, the admin's, a sign-on
provider's and a host project's.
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


class FactorState(Enum):
    NOT_NEEDED = auto()
    PASSED = auto()
    OWES_CODE = auto()
    OWES_SETUP = auto()
    LOGGED_OUT = auto()


_PAGES = {
    FactorState.OWES_CODE: "runsconsole:code",
    FactorState.OWES_SETUP: "runsconsole:second_factor",
}


def check(request: HttpRequest, grants: set[tuple[str, str]]) -> FactorState:
    """Also ends a login whose factor has been removed, as it may be on the phone that was lost."""
    factor, passed = totp.factor_of(request.user), request.session.get(_PASSED)
    if passed and not (factor and passed == str(factor.pk)):
        auth.logout(request)
        return FactorState.LOGGED_OUT
    if factor:
        return FactorState.PASSED if passed else FactorState.OWES_CODE
    return (
        FactorState.OWES_SETUP if second_factor.is_required_of(grants) else FactorState.NOT_NEEDED
    )


def page_for(factor_state: FactorState, back: str) -> str:
    """The page that asks for a code, or for a factor to be set up. Empty if neither is needed."""
    page = _PAGES.get(factor_state)
    return f"{reverse(page)}?{urlencode({'next': back})}" if page else ""


def note_passed(request: HttpRequest, factor: SecondFactor) -> None:
    """The session gets a new key, so that a key which was stolen earlier does not pass too."""
    request.session.cycle_key()
    rotate_token(request)
    request.session[_PASSED] = str(factor.pk)
    request.session.pop(_OFFERED, None)


def note_removed(request: HttpRequest) -> None:
    request.session.pop(_PASSED, None)


@sensitive_variables()
def offered_secret(request: HttpRequest) -> str:
    """The secret of a new factor. It is kept, so that a reload does not void a scanned QR code."""
    try:
        return encryption.unseal(request.session[_OFFERED])
    except (KeyError, encryption.Unopenable):
        secret = totp.new_secret()
        request.session[_OFFERED] = encryption.seal(secret)
        return secret
