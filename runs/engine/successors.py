"""A restart's new run. It inherits the old one's writes and keys, so it repeats none."""

import json
from datetime import datetime
from typing import Any

from django.db.models import QuerySet

from ledger import audit
from ledger.common.chunks import chunks
from ledger.models import Adoption, Batch, Budget, Checkpoint, Effect, Item, OnceName, Signal
from ledger.models.item import LEFT_OUT
from runs import starting
from runs.lifecycle import anew
from runs.models import Run
from runs.registry import catalog


def create(old: Run, stored: str, actor: audit.Actor, *, new_input: bool, **fields: Any) -> Run:
    """Under the old run's lock. `stored` is the new run's input."""
    kept = ("parent_id", "owner_id", "goal", "auto", "priority", "chain", "turn", "continues")
    new = starting.create(
        catalog.find(old.workflow),
        stored,
        actor,
        restart_of=old,
        lineage=old.lineage,
        disturbed=True,
        restored_at=old.restored_at,
        family=old.family,
        # As after any recovery, its steps may find other items than the inherited ones.
        epoch=1,
        input_epoch=int(bool(new_input or old.input_epoch)),
        # Its first pass must read the journal, and order its calls after the inherited ones.
        fence=old.fence + 1,
        **{name: getattr(old, name) for name in kept} | fields,
    )
    effects = Effect.objects.of(old).writes()
    _copy(effects, new, inherited=True, lookup_due_at=None, epoch=0)
    Effect.objects.of(new).open().update(waived=False)
    effects.update(lookup_due_at=None, family=None)
    OnceName.objects.held_by([old.ledger_id]).update(ledger_id=new.ledger_id)
    _copy(Adoption.objects.of(old).current().not_undone(), new)
    Adoption.objects.of(new).filter(made_in=old.ledger_id).update(made_in=new.ledger_id)
    _copy(Checkpoint.objects.of(old).children(), new, epoch=0)
    _copy(Checkpoint.objects.of(old).current().of_kind(Checkpoint.Kind.PATCH), new, epoch=0)
    _copy(Signal.objects.of(old).untaken(), new)
    anew.forget_signals(old)
    # Batches and items come along, so that one which is renamed or gone cannot hide a write.
    _copy(Batch.objects.of(old).without_left_out(), new, epoch=0)
    _copy(Item.objects.of(old).exclude(batch=LEFT_OUT), new, result="", reason="", epoch=0)
    items = Item.objects.of(new)
    # An item that an operator had skipped now makes its writes after later ones were recorded.
    items.exclude(skipped_by="").update(skipped_by="", added_later=True)
    items.in_input().update(state=Item.State.PENDING)
    Batch.objects.of(new).recount()
    for name, limit in Budget.objects.of(old).values_list("name", "limit"):
        Budget.objects.update_or_create(ledger=new.ledger, name=name, defaults={"limit": limit})
    while old.children.update(parent=new):
        pass  # A child may have continued as a new run while this waited for its lock.
    if not old.rolling_back:
        _copy(Checkpoint.objects.of(old).current().of_kind(*Checkpoint.HANDLED), new, epoch=0)
        anew.after_restart(new)
        _copy_undone_blocks(old, new)
    else:
        new.children.filter(undone_by_saga=True).update(starts_again=True)
    return new


def _copy_undone_blocks(old: Run, new: Run) -> None:
    """A saga that stays undone is only replayed, so it needs all that its calls returned."""
    sagas = Checkpoint.objects.of(new).current().of_kind(Checkpoint.Kind.UNDONE)
    records = map(json.loads, sagas.values_list("value", flat=True))
    for inside in anew.at_or_inside(
        {c for each in records if each["error"] for c in each["calls"]}
    ):
        copied = Checkpoint.objects.of(new).current().values("path")
        results = Checkpoint.objects.of(old).current().filter(inside).exclude(path__in=copied)
        _copy(results.exclude(kind=Checkpoint.Kind.ARTIFACT), new, epoch=0)
        Item.objects.of(new).filter(inside).delete()
        _copy(Item.objects.of(old).filter(inside).exclude(batch=LEFT_OUT), new, epoch=1)
        Batch.objects.of(new).filter(inside).recount()


def _copy(rows: QuerySet[Any], new: Run, **changes: Any) -> None:
    for ids in chunks(list(rows.order_by("pk").values_list("pk", flat=True))):
        copies = list(rows.model.objects.with_ids(ids).order_by("pk"))
        for row in copies:
            vars(row).update(changes, id=None, ledger_id=new.ledger_id)
        rows.model.objects.bulk_create(copies)


def since_rollback(run: Run) -> datetime | None:
    """When this run, or one above it, was last restarted after a rollback.

    The children that had failed or been rolled back by then start again at their calls.
    """
    found: list[datetime] = []
    above: Run | None = run
    while above:
        each = above
        while each.restart_of and not each.restart_of.rolling_back:
            each = each.restart_of
        if each.restart_of:
            found.append(each.created_at)
        above = Run.objects.filter(children=above.pk).first()
    return max(found, default=None)
