"""Gives and takes roles. `by` is the admin who acts, or None for a command in the shell."""

import difflib
from collections.abc import Collection
from typing import Any

from approvals import roles
from approvals.models import Role, RoleGrant
from ledger import transactions
from ledger.admin_events import acting_as
from ledger.common.settings import conf
from ledger.common.text import clean
from ledger.errors import Invalid, NotAllowed, Refused
from runs.access import admins
from runs.authoring.workflows import MAX_NAME
from runs.models import Identity, Run, Schedule
from runs.registry import catalog


def known_workflows() -> set[str]:
    """Those that are loaded, and those of which there are runs or schedules."""
    names = set(catalog.load())
    for model in (Run, Schedule):
        names.update(model.objects.values_list("workflow", flat=True).distinct())
    return names


def check_workflows(names: Collection[str]) -> None:
    """A role for a mistyped workflow would look given, and give nothing."""
    # An empty name would stand for every workflow.
    if not all(0 < len(name) <= MAX_NAME and name == clean(name).strip() for name in names):
        raise Invalid(f"A workflow's name has 1 to {MAX_NAME} characters.")
    known = known_workflows() if names else set()
    # Where no workflow is known yet, accounts are being set up ahead of the first deploy.
    for name in sorted(set(names) - known) if known else ():
        close = difflib.get_close_matches(name, known, 1)
        hint = f"Did you mean {close[0]!r}?" if close else f"There are: {', '.join(sorted(known))}."
        raise Invalid(f"There is no workflow named {name!r}. {hint}")


def check_is_local(user: Any) -> None:
    if Identity.objects.filter(user=user.pk).exists():
        raise Refused(f"{user} logs in by single sign-on. Change that at the provider.")


def give(user: Any, given: Collection[str], workflows: Collection[str] = (), *, by: Any) -> None:
    """Give the roles for the named workflows or, if none is named, for all."""
    for workflow in workflows or [""]:
        _require(by, workflow)
    if by is None or admins.is_admin_of_all(by):  # Other admins can name only theirs.
        check_workflows(workflows)
    check_is_local(user)
    with transactions.atomic(), acting_as(by):
        roles.grant(user, *given, workflows=tuple(workflows) or ("",))
        if Role.ADMIN in given:
            _match_staff_status(user)


def take(grant: RoleGrant, *, by: Any) -> None:
    _require(by, grant.workflow)
    check_is_local(grant.user)
    with admins.keeping_an_admin(), acting_as(by):
        grant.delete()
        if grant.role == Role.ADMIN:
            _match_staff_status(grant.user)


def _require(by: Any, workflow: str) -> None:
    if by is not None and not roles.has_role(by, Role.ADMIN, workflow):
        scope = f"the workflow {clean(workflow, MAX_NAME)}" if workflow else "every workflow"
        raise NotAllowed(f"{by} may not give or take that: it takes the admin role for {scope}.")


def _match_staff_status(user: Any) -> None:
    """Django's admin site admits only staff. In a host project, who is staff is the host's say."""
    if conf.standalone and not user.is_superuser:
        user.is_staff = RoleGrant.objects.filter(user=user, role=Role.ADMIN).exists()
        user.save(update_fields=["is_staff"])
