"""Second factors: sets them up, checks their codes, and removes them. PyOTP makes the codes."""

import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any
from urllib.parse import urlsplit

import pyotp
from django.db import IntegrityError, connection
from django.utils.crypto import constant_time_compare
from django.views.decorators.debug import sensitive_variables

from approvals import second_factor
from approvals.models import AccessPolicy, SecondFactor
from ledger import transactions
from ledger.admin_events import Kind, record
from ledger.common import clock, encryption
from ledger.common.settings import conf
from ledger.common.text import counted
from ledger.errors import Invalid, NotAllowed, Refused
from runs.access import admins

STEP_SECONDS = 30
LONGEST_LOCK = 86_400
_WRONG = "That code is wrong. Enter the six digits that your app shows now."


def new_secret() -> str:
    return pyotp.random_base32()


@sensitive_variables()
def setup_uri(user: Any, secret: str) -> str:
    """What an authenticator app reads from the QR code."""
    host = urlsplit(conf.url or "").hostname
    issuer = f"Runs Console at {host}".replace(":", " ") if host else "Runs Console"
    return pyotp.TOTP(secret).provisioning_uri(name=user.get_username(), issuer_name=issuer)


def factor_of(user: Any) -> SecondFactor | None:
    return SecondFactor.objects.filter(user=user.pk).first()


@sensitive_variables()
def set_up(user: Any, secret: str, code: str, *, old_code: str = "") -> SecondFactor:
    """`code` shows that the app has the secret. To replace a factor takes a code of that too."""
    if (step := _step_of(secret, code)) is None:
        raise Invalid(f"{_WRONG} If it still fails, check the clock of your phone.")
    old = verify(user, old_code) if factor_of(user) else None
    try:
        with transactions.atomic():
            if old:
                old.delete()
            factor = SecondFactor.objects.create(
                user=user, secret=encryption.seal(secret), created_at=clock.now(), last_step=step
            )
            _record("Replaced" if old else "Set up", user, actor=user)
    except IntegrityError:
        raise Refused("A second factor has just been set up for this account.") from None
    return factor


@sensitive_variables()
def verify(user: Any, code: str) -> SecondFactor:
    """Take a code, once. The row's lock makes guesses that are sent all at once count too."""
    with transactions.atomic():
        factor = SecondFactor.objects.select_for_update().filter(user=user.pk).first()
        if factor is None:
            raise NotAllowed(f"{user} has no second factor. Set one up in the console first.")
        why_not = _take(factor, user, code)
    if why_not:  # Raised here, so that the count of wrong codes commits.
        raise NotAllowed(why_not)
    return factor


@contextmanager
def vouching(user: Any, code: str) -> Iterator[None]:
    """Check the code given with a decision by the API, a command or the client."""
    if not code:
        yield
        return
    if connection.in_atomic_block:
        raise Invalid("Give a code outside any transaction: a rollback would allow its reuse.")
    verify(user, code)
    with second_factor.shown_by(user):
        yield


def remove(user: Any, code: str, *, grants: set[tuple[str, str]]) -> None:
    if second_factor.is_required_of(grants):
        raise NotAllowed("Your role requires a second factor. You can replace it instead.")
    factor = verify(user, code)
    with transactions.atomic():
        factor.delete()
        _record("Removed", user, actor=user)


@transactions.atomic()
def reset(user: Any, *, by: Any) -> None:
    """Remove a factor that was lost. `by` is an admin, or None for a command in the shell."""
    if by is not None:
        admins.require_over(by, user, "reset a second factor")
    if not SecondFactor.objects.filter(user=user.pk).delete()[0]:
        raise Refused(f"{user} has no second factor.")
    _record("Reset", user, actor=by)


@transactions.atomic()
def set_required(*, required: bool, by: Any) -> None:
    admins.require_of_all(by, "change who needs a second factor")
    if required and not factor_of(by):
        raise Refused("It will be required of you too. Set up your own second factor first.")
    policy, _ = AccessPolicy.objects.select_for_update().get_or_create(pk=AccessPolicy.ONLY)
    if policy.second_factor_required != required:
        policy.second_factor_required = required
        policy.save()
        verb = "Required" if required else "Stopped requiring"
        record(Kind.ACCOUNT, f"{verb} a second factor of reviewers and admins.", actor=by)


@sensitive_variables()
def encrypt_anew() -> None:
    """Encrypt every secret with the current key, so that an earlier key can be dropped."""
    for pk, stored in SecondFactor.objects.values_list("pk", "secret"):
        with suppress(encryption.Unopenable):
            sealed = encryption.seal(encryption.unseal(stored))
            SecondFactor.objects.filter(pk=pk).update(secret=sealed)


def _take(factor: SecondFactor, user: Any, code: str) -> str:
    """Use the code up. Returns why it is refused, or empty text if it is accepted."""
    if factor.locked_until and factor.locked_until > clock.now():
        return _locked(factor.locked_until.timestamp() - clock.seconds())
    try:
        step = _step_of(encryption.unseal(factor.secret), code)
    except encryption.Unopenable:
        return "The key of this second factor is missing here. Ask an admin to reset it."
    if step is None:
        return _count_failure(factor, user)
    if step <= factor.last_step:
        return "That code has been used. Wait for your app to show the next one."
    factor.last_step, factor.failures, factor.locked_until = step, 0, None
    factor.save()
    return ""


def _count_failure(factor: SecondFactor, user: Any) -> str:
    """Each lock lasts twice as long as the last, since there are only a million codes."""
    factor.failures += 1
    locks, rest = divmod(factor.failures, math.ceil(conf.login_attempts))
    if rest:
        factor.save()
        return _WRONG
    seconds = min(conf.login_window_seconds * 2 ** min(locks - 1, 30), LONGEST_LOCK)
    factor.locked_until = clock.after(seconds)
    factor.save()
    name, wrong = user.get_username(), counted(factor.failures, "wrong code")
    message = f"Locked the second factor of {name} for {_minutes(seconds)}, after {wrong}."
    record(Kind.ACCOUNT, message, actor="system", subject=name)
    return _locked(seconds)


def _step_of(secret: str, code: str) -> int | None:
    """The time step that has this code. A phone's clock may be one step off."""
    now, codes = int(clock.seconds() // STEP_SECONDS), pyotp.TOTP(secret)
    typed = "".join(code.split()).encode("ascii", "replace")
    steps = (now + 1, now, now - 1)
    return next((n for n in steps if constant_time_compare(codes.generate_otp(n), typed)), None)


def _locked(seconds: float) -> str:
    return f"Too many wrong codes. Try again in {_minutes(seconds)}."


def _minutes(seconds: float) -> str:
    return counted(math.ceil(seconds / 60), "minute")


def _record(verb: str, user: Any, *, actor: Any) -> None:
    name = user.get_username()
    record(Kind.ACCOUNT, f"{verb} the second factor of {name}.", actor=actor, subject=name)
