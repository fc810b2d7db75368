"""Accounts as their pages show them, in a fixed number of queries."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from approvals import roles, second_factor
from approvals.models import RoleGrant, SecondFactor
from ledger.common import clock
from ledger.errors import Refused
from runs.models import Identity


@dataclass(frozen=True)
class Account:
    user: Any
    grants: list[RoleGrant]
    factor: SecondFactor | None
    needs_factor: bool
    signs_on: bool
    """Through OpenID Connect."""

    @property
    def name(self) -> str:
        return str(self.user.get_username())

    @property
    def is_locked(self) -> bool:
        until = self.factor and self.factor.locked_until
        return bool(until and until > clock.now())


def described(users: Sequence[Any], workflows: set[str] | None = None) -> list[Account]:
    """The accounts, with their roles for these workflows. `None` stands for all workflows."""
    ids, required = [user.pk for user in users], second_factor.is_required()
    held = RoleGrant.objects.filter(user__in=ids).order_by("role", "workflow")
    grants = list(roles.within(held, workflows))
    factors = {f.user_id: f for f in SecondFactor.objects.filter(user__in=ids).defer("secret")}
    signing_on = set(Identity.objects.filter(user__in=ids).values_list("user", flat=True))

    def one(user: Any) -> Account:
        own = [grant for grant in grants if grant.user_id == user.pk]
        covered = getattr(user, "is_superuser", False) or any(
            grant.role in second_factor.ROLES for grant in own
        )
        return Account(user, own, factors.get(user.pk), required and covered, user.pk in signing_on)

    return [one(user) for user in users]


def why_not(check: Callable[[], None]) -> str:
    """What a service's own check would refuse with, so that the page and the act agree."""
    try:
        check()
    except Refused as refusal:
        return str(refusal)
    return ""
