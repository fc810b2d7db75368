"""Whether a decision needs a second factor, and whether its reviewer has just shown one.

Every decision passes `check`, so a way in that knows nothing of second factors is refused.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from approvals.models import AccessPolicy, Role
from ledger.errors import NotAllowed

ROLES = (Role.REVIEWER, Role.ADMIN)
"""Admins too: with a password alone, one could lift the requirement or make a new reviewer."""

_shown_by: ContextVar[Any] = ContextVar("runsconsole_second_factor", default=None)


def is_required() -> bool:
    return AccessPolicy.objects.filter(second_factor_required=True).exists()


def is_required_of(grants: set[tuple[str, str]]) -> bool:
    return any(role in ROLES for role, _ in grants) and is_required()


@contextmanager
def shown_by(user: Any) -> Iterator[None]:
    """Only for a caller that has checked this user's code, or a login that has passed it."""
    token = _shown_by.set(user.pk)
    try:
        yield
    finally:
        _shown_by.reset(token)


def check(user: Any) -> None:
    if _shown_by.get() != user.pk and is_required():
        raise NotAllowed(
            f"A decision takes a second factor. Give a code from the authenticator app of {user}, "
            "or decide in the console."
        )
