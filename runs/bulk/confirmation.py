"""What the person who made a preview does with it: confirm it, or stop it."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any
from uuid import UUID

from django.db.models import QuerySet

from approvals import roles
from approvals.models import Role
from ledger import transactions
from ledger.common import clock
from ledger.common.text import clean
from ledger.errors import Invalid, NotAllowed, NotFound, Refused
from runs.models import Bulk, BulkEntry
from runs.recovery.service import MAX_REASON

State = BulkEntry.State
PREVIEW_SECONDS = 3600


@contextmanager
def locked(bulk_id: UUID | str) -> Iterator[Bulk]:
    with transactions.atomic():
        bulk = Bulk.objects.select_for_update(no_key=True).filter(pk=bulk_id).first()
        if bulk is None:
            raise NotFound("There is no such bulk action.")
        yield bulk


def confirm(bulk_id: UUID | str, user: Any, tiers: Collection[int], reason: str = "") -> Bulk:
    """Queue the entries of these tiers. At tier 3 that only asks a reviewer."""
    with locked(bulk_id) as bulk:
        if bulk.requested_by_id != user.pk:
            raise NotAllowed(f"This is the preview of {bulk.requested_by}. Make one of your own.")
        if not roles.has_role(user, Role.OPERATOR):
            raise NotAllowed(f"{user} may not recover runs: that takes the operator role.")
        _check_open(bulk)
        ready = bulk.entries.filter(state=State.READY)
        chosen = ready.filter(tier__in=tiers)
        if not chosen.exists():
            raise Invalid("There is nothing to do in the tiers that are ticked.")
        if len(reason) > MAX_REASON:
            raise Invalid(f"A reason has at most {MAX_REASON:,} characters.")
        if not reason.strip() and chosen.filter(tier__gt=1).exists():
            raise Invalid("Actions of tier 2 and 3 need a reason.")
        chosen.update(state=State.QUEUED)
        ready.update(state=State.LEFT_OUT, outcome="Its tier was not ticked.", ended_at=clock.now())
        bulk.reason, bulk.confirmed_at = clean(reason.strip(), MAX_REASON), clock.now()
        bulk.save()
    return bulk


def _check_open(bulk: Bulk) -> None:
    if bulk.confirmed_at:
        raise Refused("It was confirmed already. Nothing is done twice.")
    if bulk.created_at < clock.after(-PREVIEW_SECONDS):
        raise Refused("This preview is over an hour old. Make a new one.")
    if bulk.entries.filter(state=State.PLANNING).exists():
        raise Refused("The preview is not complete yet.")


def stoppable(bulk: Bulk, entries: QuerySet[BulkEntry]) -> QuerySet[BulkEntry]:
    """With a renewed credential, a run that may resume unasked does so whatever its entry says."""
    queued = entries.filter(state=State.QUEUED)
    return queued.exclude(run__auto__icontains="resume") if bulk.credential else queued


def stop(bulk_id: UUID | str, user: Any) -> int:
    """Leave out what has not been done yet, in the workflows that the user operates."""
    with locked(bulk_id) as bulk:
        mine = roles.limit(bulk.entries.all(), user, Role.OPERATOR)
        if not mine.exists():
            raise NotAllowed(f"{user} may not stop this: that takes the operator role.")
        stopped = stoppable(bulk, mine).update(
            state=State.LEFT_OUT, outcome=clean(f"{user} stopped the rest."), ended_at=clock.now()
        )
        if not stopped and mine.filter(state=State.QUEUED).exists():
            raise Refused(
                "Nothing was stopped: these runs go on by themselves now that the credential is "
                "renewed. To hold them, pause them."
            )
        if not stopped:
            raise Refused("There is nothing left to stop.")
    return stopped
