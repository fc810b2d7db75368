"""Tells runs what has become of another run's write that they wait for, or rely on."""

from django.db.models import QuerySet

from approvals import lifecycle
from ledger import audit
from ledger.common import clock
from ledger.common.text import clean, listing
from ledger.models import Adoption, Blocker, Waiver
from ledger.models.adoption import AdoptionQuerySet
from ledger.models.blocker import BlockerQuerySet
from runs.engine import reliance
from runs.lifecycle import once_names, release, status
from runs.models import Run
from runs.models.causes import Cause
from runs.models.states import State

UNDONE_BY = "the rollback of another run"


def _waiting() -> BlockerQuerySet:
    return Blocker.objects.caused_by(Cause.NAME_HELD).in_state(Blocker.State.WAITING).reached()


def settled_names() -> list[str]:
    return list(
        filter(once_names.is_settled, _waiting().values_list("subject", flat=True).distinct())
    )


def runs_waiting_for(name: str) -> QuerySet[Run]:
    """Without those in a pass, which has read its blockers already."""
    waiting = Run.objects.filter(ledger__in=_waiting().filter(subject=name).values("ledger"))
    return waiting.exclude(state=State.RUNNING)


def go_on(name: str, run: Run) -> None:
    """Under the lock."""
    _waiting().of(run).filter(subject=name).release()
    status.wake(run, audit.ENGINE, f"The other write of {name} is settled.")


def _held_undos() -> BlockerQuerySet:
    return Blocker.objects.caused_by(Cause.RELIED_ON).in_state(Blocker.State.BLOCKED).reached()


def _given_up(undos: BlockerQuerySet) -> dict[int, int]:
    """The ledger of each held undo, by its id, whose write has been given up by all that shared it.
    A run that is merely deleted has not given it up."""
    shared = Adoption.objects.shared()
    return {
        pk: ledger
        for pk, ledger, detail in undos.values_list("pk", "ledger", "detail")
        if shared.with_key(detail["undoing"]).exists() and not reliance.on(detail["undoing"])
    }


def runs_free_to_undo() -> QuerySet[Run]:
    ledgers = set(_given_up(_held_undos()).values())
    return Run.objects.filter(ledger__in=ledgers, ended_at=None).exclude(state=State.RUNNING)


def go_on_undoing(run: Run) -> None:
    """Under the lock."""
    if "resume" in run.auto and (ids := list(_given_up(_held_undos().of(run)))):
        undos, why = Blocker.objects.with_ids(ids), "Nothing relies on the write any more."
        lifecycle.void_all(run.ledger, why, pk__in=undos.values("request"), state="pending")
        release.release(run, undos, "verify")
        status.wake(run, audit.ENGINE, why)


def _untold() -> AdoptionQuerySet:
    return Adoption.objects.undone().filter(told=False)


def runs_to_tell() -> QuerySet[Run]:
    return Run.objects.filter(ledger__in=_untold().values("ledger")).exclude(state=State.RUNNING)


def tell_of_undo(run: Run) -> None:
    """Under the lock. An open run stops in its next pass; one that has ended gets a gap."""
    mine = _untold().of(run)
    shared = reliance.among(run, mine.current().shared())
    mine.update(told=True)
    if not shared or run.restarts.exists():
        return
    maker = reliance.maker(run, shared)
    message = f"It relies on {listing(shared)}, which {maker} made and has since undone."
    audit.record(run.ledger, audit.ENGINE, "shared_undone", message)
    if run.ended_at:
        run.has_gaps, run.summary = True, clean(f"{run.summary} {message}")
        gap = {"ledger": run.ledger, "kind": Waiver.Kind.GAP, "at": clock.now(), "by": UNDONE_BY}
        gaps = [Waiver(path=row.path, about=row.digest, text=str(row), **gap) for row in shared]
        Waiver.objects.bulk_create(gaps, batch_size=500)
    status.wake(run, audit.ENGINE, message)
