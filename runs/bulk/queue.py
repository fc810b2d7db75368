"""Works through the entries that are due, in any number of workers.

An entry is locked, acted on and marked in one transaction. So a worker that dies leaves each
entry either done with its action, or untouched with none.
"""

import logging
import time

from django.db import Error, connection
from django.db.models import Q, QuerySet

from approvals.models import Approval
from ledger import transactions
from ledger.common import clock
from runs.bulk import execution, previews, review
from runs.models import Bulk, BulkEntry
from runs.system.background import Background
from runs.system.process import Process

log = logging.getLogger(__name__)

State = BulkEntry.State
_STEPS = {
    State.APPROVING: review.apply,
    State.REJECTING: review.apply,
    State.ASKED: review.settle,
    State.PLANNING: previews.plan,
    State.QUEUED: execution.act,
}
_KEEP_PREVIEWS_SECONDS = 86400


def unfinished() -> QuerySet[BulkEntry]:
    pending = Approval.objects.pending()
    settled = Q(state=State.ASKED) & ~Q(approval__in=pending)
    return BulkEntry.objects.filter(Q(state__in=BulkEntry.FOR_WORKERS) | settled, ended_at=None)


def due() -> QuerySet[BulkEntry]:
    return unfinished().exclude(not_before__gt=clock.now())


def work_off(bulk: Bulk | None = None, seconds: float | None = None) -> None:
    """Until nothing is due, or the time is up. Given a bulk, it only completes its preview."""
    until = None if seconds is None else time.monotonic() + seconds
    entries = due().filter(bulk=bulk, state=State.PLANNING) if bulk else due()
    # The states take turns, so that a preview never waits for the end of a long bulk action.
    while not Process.stopping and (until is None or time.monotonic() < until):
        if not sum(_take_some(entries.filter(state=state), until) for state in _STEPS):
            return


def _take_some(entries: QuerySet[BulkEntry], until: float | None) -> int:
    taken = 0
    for pk in list(entries.order_by("pk").values_list("pk", flat=True)[:50]):
        if Process.stopping or (until is not None and time.monotonic() >= until):
            break
        taken += _take(entries.filter(pk=pk))
        if connection.vendor == "sqlite":
            time.sleep(0.002)  # It has one write lock, and no queue for those who wait for it.
    return taken


def _take(one: QuerySet[BulkEntry]) -> bool:
    with transactions.atomic():
        locking = one.select_for_update(skip_locked=True, no_key=True, of=("self",))
        entry = locking.select_related("bulk__requested_by").first()
        if entry is None:
            return False
        pk = entry.pk
        try:
            with transactions.atomic():
                _STEPS[State(entry.state)](entry)
        except Error:
            raise
        except Exception as error:  # or this entry would hold up all that follow it
            log.exception("Entry %s of a bulk action failed.", pk)
            why = f"It failed with {type(error).__name__}, and changed nothing. See the log."
            execution.end(BulkEntry.objects.get(pk=pk), State.REFUSED, why)
    return True


background = Background("bulk", lambda: due().exists(), work_off)
"""An entry may wait for a run's lock, so the sweep only starts the thread that takes them."""


def work_in_background() -> None:
    background.start_if_due()


def forget_old_previews() -> None:
    old = Bulk.objects.filter(
        confirmed_at=None, created_at__lt=clock.after(-_KEEP_PREVIEWS_SECONDS)
    )
    for bulk in old[:1]:
        bulk.delete()
