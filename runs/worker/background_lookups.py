"""Lookups for writes that no pass will reach: the run has ended or is paused, or the item was
skipped. A lookup only reads, so it needs no lease."""

from contextlib import suppress
from functools import partial

from django.db.models import Exists, OuterRef, QuerySet

from ledger import audit
from ledger.common import clock
from ledger.common.redaction import hiding
from ledger.errors import Refused
from ledger.models import Effect
from runs.engine.calls.effect import evidence, lookup
from runs.engine.calls.effect.definitions import Definitions
from runs.engine.executor import play
from runs.engine.invocation import completed
from runs.lifecycle import status
from runs.lifecycle.locking import locked
from runs.models import Run
from runs.registry import catalog, serving
from runs.telemetry.hooks import observed_lookup


def due() -> QuerySet[Effect]:
    """Those that this worker does, the oldest first."""
    ours = Run.objects.filter(serving.lookups(), ledger=OuterRef("ledger"))
    return Effect.objects.lookup_due().filter(Exists(ours)).order_by("lookup_due_at")


@hiding()
def look_up_next(worker: str) -> bool:
    """Do one lookup that is due. Returns whether there was one."""
    # The plain query first: each drain ends here, and seldom is anything due.
    effect = due().first() if Effect.objects.lookup_due().exists() else None
    if effect is None:
        return False
    with suppress(Refused):  # reported below, as code that is not loaded
        catalog.load()
    undoes = Effect.objects.of(effect).with_key(effect.undoes).first()
    code = Definitions.for_lookups(Run.objects.get(ledger_id=effect.ledger_id), play)
    definition = code.of(effect, undoes)
    # Postponed and not cleared, so that another worker does it if this one dies.
    later = clock.after(60 + (definition.timeout if definition else 0))
    if not Effect.objects.lookup_due().filter(pk=effect.pk).update(lookup_due_at=later):
        return True
    finding = None
    if definition and effect.is_open:
        limit = definition.timeout
        observed = partial(observed_lookup, effect)
        finding = lookup.ask(
            effect, definition, undoes, lambda fn, _: observed(lambda: completed(fn(), limit))
        )
    with locked(Run.objects.values_list("pk", flat=True).get(ledger_id=effect.ledger_id)) as run:
        again, why = None, "Its code is not loaded in this worker."
        if definition and finding:
            effect, quiet_at, _ = lookup.record(run, effect.key, definition, finding, worker)
            if effect.is_open and finding.answer == "absent" and finding.asked_at < quiet_at:
                again = clock.at(quiet_at)
            why = finding.detail or "It is not found, but its sender could still send it."
        Effect.objects.with_ids([effect.pk]).update(lookup_due_at=again)
        if not effect.is_open:
            evidence.learnt(run, effect, worker)
        elif not again:
            audit.record(run.ledger, worker, "lookup", f"{effect} is still unknown. {why}")
            status.recompute(run, worker)
    return True
