"""Which admin may change an account, and the rule that one admin always remains."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.contrib.auth import get_user_model
from django.db.models import Q, QuerySet

from approvals import roles
from approvals.models import Role, RoleGrant
from ledger import transactions
from ledger.common.settings import conf
from ledger.errors import NotAllowed, Refused
from runs.models import Identity


def is_admin_of_all(user: Any) -> bool:
    return roles.has_role(user, Role.ADMIN, "")


def require_of_all(by: Any, to: str) -> None:
    if not is_admin_of_all(by):
        raise NotAllowed(f"{by} may not {to}: that takes the admin role for every workflow.")


def require_over(by: Any, user: Any, to: str) -> None:
    """Refuse unless `by` may do what could lock `user` out, or let another in as them."""
    require_of_all(by, to)
    if by.pk == user.pk:
        raise NotAllowed(f"Nobody may {to} for themselves here. Another admin can.")
    if getattr(user, "is_superuser", False) and not getattr(by, "is_superuser", False):
        raise NotAllowed(f"{user} is a superuser, so only a superuser may {to}.")


def holding(grants: QuerySet[RoleGrant], *, superusers: bool) -> QuerySet[Any]:
    """The accounts that have one of these grants, whichever user model the project has."""
    model, which = get_user_model(), Q(pk__in=grants.values("user"))
    if superusers and any(field.name == "is_superuser" for field in model._meta.concrete_fields):
        which |= Q(is_superuser=True)
    return model._default_manager.filter(which)


@contextmanager
def keeping_an_admin() -> Iterator[None]:
    """A transaction that is taken back if it leaves no admin of every workflow who can log in.

    Each change inside appends an admin event, and so holds the trail's lock when admins are
    counted again. Two admins who remove each other at once thus cannot both succeed.
    """
    with transactions.atomic():
        before = _admins()
        yield
        if _admins() < before:
            raise Refused(
                "That would leave no admin of every workflow who can log in. "
                "Give that role to someone else first."
            )


def _admins() -> tuple[bool, bool]:
    """Whether some admin of every workflow is active, and whether one can log in."""
    grants = RoleGrant.objects.filter(role=Role.ADMIN, workflow="")
    active = [user for user in holding(grants, superusers=True) if user.is_active]
    return bool(active), any(map(_can_log_in, active))


def _can_log_in(user: Any) -> bool:
    if not conf.standalone:  # A host project may have ways in that we cannot see.
        return True
    return user.has_usable_password() or Identity.objects.filter(user=user).exists()
