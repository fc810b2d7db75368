"""Deletes old runs. Runs that are linked, as parent and child or by a restart, go together.

The turns of `continue_as_new` go one by one, so a run that lives for years does not keep them all.
"""

import logging
import threading
from dataclasses import dataclass
from datetime import datetime
from uuid import UUID

from django.db import connection

from ledger import admin_events, audit, transactions
from ledger.common import clock
from ledger.common.chunks import chunks
from ledger.common.settings import conf
from ledger.common.text import counted
from ledger.errors import Invalid
from ledger.integrity import chains, heads
from ledger.models import AuditEvent, Effect, Ledger, SignalId
from runs.lifecycle import once_names
from runs.lifecycle.locking import for_update
from runs.maintenance import cleanup
from runs.metrics import write_counts
from runs.models import PrunedStartKey, ReconciliationEntry, Run
from runs.models.states import FINAL

log = logging.getLogger(__name__)

MAX_DAYS = 36_500
_pruning = threading.Lock()


@dataclass(frozen=True)
class Pruned:
    runs: int
    kept: int
    """Old enough, but in doubt, differing, with a broken trail, or linked to a run that stays."""
    uploads: int
    workers: int


def prune(days: float, *, dry_run: bool = False) -> Pruned:
    if not 0 < days <= MAX_DAYS:
        raise Invalid(f"The number of days lies above 0, and is at most {MAX_DAYS:,}.")
    cutoff = clock.after(-days * 86400)
    old = list(Run.objects.filter(ended_at__lt=cutoff).values_list("pk", flat=True))
    seen: set[UUID] = set()
    gone: set[UUID] = set()
    for run_id in old:
        if run_id not in seen:
            family = _family(run_id)
            seen |= family
            if _may_go(family, cutoff) and (dry_run or _delete(run_id, family, cutoff)):
                gone |= family
    if gone and not dry_run:
        message = (
            f"Deleted {counted(len(gone), 'run')} that ended before {cutoff:%Y-%m-%d %H:%M} UTC."
        )
        admin_events.record(admin_events.Kind.UPKEEP, message, data={"days": days})
        write_counts.recount(cutoff)
    return Pruned(
        runs=len(gone),
        kept=len(set(old) - gone),
        uploads=cleanup.prune_uploads(cutoff, gone, dry_run=dry_run),
        workers=cleanup.prune_workers(cutoff, dry_run=dry_run),
    )


def _family(run_id: UUID) -> set[UUID]:
    family, new = {run_id}, {run_id}
    while new:
        linked: set[UUID | None] = set()
        for ids in chunks(list(new)):
            for column in ("pk", "parent", "restart_of"):
                rows = Run.objects.filter(**{f"{column}__in": ids})
                linked.update(*rows.values_list("pk", "parent", "restart_of"))
        new = {each for each in linked if each} - family
        family |= new
    return family


def _may_go(family: set[UUID], cutoff: datetime) -> bool:
    for ids in chunks(list(family)):
        done = Run.objects.filter(pk__in=ids, ended_at__lt=cutoff)
        ledgers = list(done.values_list("ledger", flat=True))
        in_doubt = Effect.objects.of_any(ledgers).open()
        if len(ledgers) < len(ids) or in_doubt.exists() or not _trails_agree(ledgers, cutoff):
            return False
        if ReconciliationEntry.objects.open().filter(run__in=ids).exists():
            return False
    return True


def _trails_agree(ledgers: list[int], cutoff: datetime) -> bool:
    """Pruning vouches for a deletion, so it must not hide a changed trail or a backdated run."""
    followed = chains.follow_ledgers(Ledger.objects.with_ids(ledgers))
    moves = AuditEvent.objects.of_any(ledgers).exclude(to_state="").order_by("number")
    rows = moves.values_list("ledger", "to_state", "at")
    ended = {ledger: state in FINAL and at < cutoff for ledger, state, at in rows}  # by the last
    return sum(ended.values()) == len(ledgers) and not any(breaks for _, breaks in list(followed))


@transactions.atomic()
def _delete(run_id: UUID, family: set[UUID], cutoff: datetime) -> bool:
    """It waits for no lock, so the order of locks is no concern. A busy run goes next time."""
    groups = list(chunks(list(family)))
    ledgers = [
        run.ledger_id for ids in groups for run in for_update(skip_locked=True).filter(pk__in=ids)
    ]
    if len(ledgers) < len(family) or _family(run_id) != family or not _may_go(family, cutoff):
        return False
    for ids in groups:
        Run.objects.filter(pk__in=ids).update(parent=None)
        keys = Run.objects.filter(pk__in=ids).exclude(start_key="").values_list("start_key", "pk")
        PrunedStartKey.objects.bulk_create(
            PrunedStartKey(digest=PrunedStartKey.digest_of(key), run_id=pk) for key, pk in keys
        )
    origins: dict[UUID, bool] = {}
    for ids in groups:
        runs = Run.objects.filter(pk__in=ids)
        for chain, lineage in runs.values_list("chain", "lineage"):
            origins[chain or lineage] = bool(chain) or origins.get(lineage, False)
        runs.delete()
    over = [
        e
        for e, is_chain in origins.items()
        if not (is_chain and Run.objects.filter(chain=e).exists())
    ]
    for ids in chunks(over):
        SignalId.objects.sent_to(ids).delete()
    for some in chunks(ledgers):
        once_names.copy_states(some)
        heads.prune(some)
        Ledger.objects.with_ids(some).delete()
    return True


def prune_in_background() -> None:
    """A large run takes seconds to delete, which the sweep's timers cannot spare."""

    def work(days: float) -> None:
        try:
            with admin_events.acting_as(audit.ENGINE):
                log.info("Retention: %s", prune(days))
        except Exception:
            log.exception("Old runs could not be deleted.")
        finally:
            connection.close()
            _pruning.release()

    if (days := conf.retention_days) and _pruning.acquire(blocking=False):
        threading.Thread(target=work, args=[days], name="runsconsole-prune", daemon=True).start()
