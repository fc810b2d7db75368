"""Finds a run or an approval by the id that a person typed, or a run by `key:START_KEY`."""

import re
from typing import Any, TypeVar
from uuid import UUID

from django.db.models import Model, QuerySet

from approvals import roles
from approvals.models import Approval, Role
from ledger.common.text import clean
from ledger.errors import NotFound
from runs.lifecycle import family
from runs.models import Run

M = TypeVar("M", bound=Model)
BY_KEY = "key:"


def find_run(given: UUID | str, user: Any = None) -> Run:
    """A key leads to the latest restart or turn. It can be guessed, so `user` must see that run."""
    if not str(given).startswith(BY_KEY):
        return _find(Run.objects.all(), given, "run")
    key = str(given).removeprefix(BY_KEY)
    runs = Run.objects.exclude(start_key="").values_list("pk", "workflow")
    found = runs.filter(start_key=key).first() if key == clean(key) else None
    if not found or not (
        user is None or roles.covers(roles.grants_of(user), Role.VIEWER, found[1])
    ):
        raise NotFound(f"There is no run with the start key {key[:80]!r}.")
    return family.latest(found[0])


def find_approval(given: UUID | str) -> Approval:
    return _find(Approval.objects.all(), given, "approval")


def id_span(text: str) -> tuple[UUID, UUID] | None:
    """The first and last id that start with the text, if it is eight or more characters of one."""
    digits = text.lower().replace("-", "")
    if not re.fullmatch(r"[0-9a-f]{8,32}", digits):
        return None
    return UUID(digits.ljust(32, "0")), UUID(digits.ljust(32, "f"))


def _find(rows: QuerySet[M], given: Any, noun: str) -> M:
    span = id_span(str(given).strip())
    found = list(rows.filter(pk__range=span)[:2]) if span else []
    if len(found) > 1:
        raise NotFound(f"More than one {noun} starts with {given}; give the whole id.")
    if not found:
        raise NotFound(f"There is no {noun} with the id {str(given)[:80]!r}.")
    return found[0]
