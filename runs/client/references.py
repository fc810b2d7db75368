"""Finds what a caller names, if their user may see it."""

from collections.abc import Mapping
from typing import Any
from uuid import UUID

from approvals import roles
from approvals.models import Approval, Role
from ledger.errors import NotAllowed
from runs.lifecycle.finders import find_approval, find_run
from runs.models import Run

Ref = UUID | str | Mapping[str, Any]
"""An id, a run's `key:START_KEY`, or anything that the client returned with one."""


def run_for(ref: Ref, user: Any) -> Run:
    run = find_run(id_of(ref), user)
    if user is not None:
        roles.require(user, Role.VIEWER, run.workflow, "see this run")
    return run


def approval_for(ref: Ref, user: Any) -> Approval:
    approval = find_approval(id_of(ref))
    if user is not None:
        roles.require(user, Role.VIEWER, approval.workflow, "see this request")
    return approval


def id_of(ref: Ref) -> UUID | str:
    return str(ref.get("id")) if isinstance(ref, Mapping) else ref


def workflows_of(user: Any) -> set[str] | None:
    """Those that the user may see; `None` stands for all."""
    names = None if user is None else roles.workflows_for(roles.grants_of(user))
    if names == set():
        raise NotAllowed(f"{user} has no role. An admin can grant one.")
    return names
