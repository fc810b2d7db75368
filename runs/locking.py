"""The run's lock. Whoever changes a run, its approvals or its ledger holds it first.

Order: a parent before its child, and a run before its approvals and ledger rows. The ledger's
root is locked in the same statement, so that its audit chain is read fresh.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from uuid import UUID

from django.db import transaction
from django.db.models import QuerySet

from ledger import clock
from ledger.errors import NotFound
from runs.models import Run


def for_update(*, skip_locked: bool = False) -> QuerySet[Run]:
    return Run.objects.select_related("ledger").select_for_update(
        no_key=True, skip_locked=skip_locked
    )


@contextmanager
def locked(run_id: UUID | str) -> Iterator[Run]:
    clock.sync()
    with transaction.atomic():
        try:
            run = for_update().get(pk=run_id)
        except Run.DoesNotExist:
            raise NotFound(f"There is no run {run_id}.") from None
        yield run
