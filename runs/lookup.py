"""Finds a run or an approval by the id that a person typed."""

import re
from typing import Any, TypeVar
from uuid import UUID

from django.db.models import Model, QuerySet

from approvals.models import Approval
from ledger.errors import NotFound
from runs.models import Run

M = TypeVar("M", bound=Model)


def find_run(given: UUID | str) -> Run:
    return _find(Run.objects.all(), given, "run")


def find_approval(given: UUID | str) -> Approval:
    return _find(Approval.objects.all(), given, "approval")


def _find(rows: QuerySet[M], given: Any, noun: str) -> M:
    """By the whole id, or by eight or more of its first characters."""
    digits = str(given).strip().lower().replace("-", "")
    found = []
    if re.fullmatch(r"[0-9a-f]{8,32}", digits):
        span = UUID(digits.ljust(32, "0")), UUID(digits.ljust(32, "f"))
        found = list(rows.filter(pk__range=span)[:2])
    if len(found) > 1:
        raise NotFound(f"More than one {noun} starts with {given}; give the whole id.")
    if not found:
        raise NotFound(f"There is no {noun} with the id {str(given)[:80]!r}.")
    return found[0]
