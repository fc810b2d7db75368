"""Limits guesses at passwords. It is a backend, so it covers the admin's form as well as ours.

Sessions store the backend's path: to move or rename it would log everybody out.
"""

import ipaddress
import math
from typing import Any

from django.contrib.auth.backends import ModelBackend
from django.core.exceptions import ValidationError
from django.http import HttpRequest
from django.utils.crypto import salted_hmac

from ledger.common import clock
from ledger.common.settings import conf
from ledger.common.text import counted
from runs.models import LoginAttempt
from runsconsole.settings.environment import flag

# One address may be a whole office, and one name must not be easy for a stranger to lock out.
WIDER = 10

_SALT = "runsconsole.logins.throttling"  # Stored attempts depend on it, so it never changes.


class ThrottledBackend(ModelBackend):
    def authenticate(
        self,
        request: HttpRequest | None,
        username: str | None = None,
        password: str | None = None,
        **kwargs: Any,
    ) -> Any:
        if request is None or username is None or password is None:
            return super().authenticate(request, username, password, **kwargs)
        name = salted_hmac(_SALT, username.casefold(), algorithm="sha256").hexdigest()[:32]
        address = address_of(request)
        _admit(name, address)
        if user := super().authenticate(request, username, password, **kwargs):
            LoginAttempt.objects.filter(name=name, address=address).delete()
        return user


def _admit(name: str, address: str) -> None:
    """The row is written before the count, so guesses sent all at once are counted too."""
    limit, window = conf.login_attempts, conf.login_window_seconds
    attempts = LoginAttempt.objects
    attempts.filter(at__lt=clock.after(-window)).delete()
    mine = attempts.create(name=name, address=address, at=clock.now())
    if (
        attempts.filter(name=name, address=address).count() > limit
        or attempts.filter(name=name).count() > limit * WIDER
        or attempts.filter(address=address).count() > limit * WIDER
    ):
        mine.delete()  # A refused attempt does not prolong the lock.
        minutes = counted(math.ceil(window / 60), "minute")
        raise ValidationError(f"Too many failed logins. Try again in {minutes}.", "throttled")


def address_of(request: HttpRequest) -> str:
    """Each proxy appends to X-Forwarded-For. What stands before their entries is the client's."""
    proxies = int(conf.proxies) if flag("RUNSCONSOLE_PRODUCTION") else 0
    chain = [*request.headers.get("X-Forwarded-For", "").split(","), request.META["REMOTE_ADDR"]]
    for given in (chain[max(len(chain) - 1 - proxies, 0)], chain[-1]):
        try:
            address = ipaddress.ip_address(given.strip())
        except ValueError:
            continue
        if isinstance(address, ipaddress.IPv4Address):
            return str(address)
        # One subscriber has a whole /64.
        return str(address.ipv4_mapped or ipaddress.IPv6Network((int(address), 64), strict=False))
    return ""
