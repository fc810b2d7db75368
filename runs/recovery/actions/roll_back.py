"""Undoes the writes of a run and of its children."""

from collections.abc import Sequence

from django.db.models import Exists, OuterRef, QuerySet

from approvals.models import Approval
from ledger.common.text import counted
from ledger.models import Adoption, Artifact, Effect
from ledger.models.adoption import AdoptionQuerySet
from runs.lifecycle import family, status
from runs.models import Run
from runs.recovery.actions.base import Action
from runs.recovery.actions.terminate import reach_of_stopping
from runs.recovery.changes import (
    LEFT_IN_DOUBT,
    OUTDATED,
    RELIED_ON,
    STAYS,
    UNDONE,
    VOIDED,
    Reach,
    in_chunks,
)
from runs.recovery.context import ActionContext
from runs.recovery.facts import Facts
from runs.recovery.options import Option, Request, Unavailable, need_forward


class RollBack(Action):
    name, label, tier = "roll_back", "Roll back", 3
    on_runs = winds_down = True

    def plan(self, facts: Facts, request: Request) -> Option:
        if facts.restarted:
            raise Unavailable("The run was restarted, and the new run has its writes.")
        if not facts.ended:
            need_forward(facts)
        writes = [
            *facts.in_place,
            *((f"{name} in a child run", n, can) for name, n, can in facts.below),
        ]
        if not (undoable := facts.undoable + sum(count for _, count, can in facts.below if can)):
            raise Unavailable(
                "None of its writes has an undo." if writes else "No write is in place."
            )
        first = " Writes in doubt are settled first." if facts.unknown else ""
        in_chain = facts.turn > 1 or facts.has_later_turn
        return Option(
            f"Undoes {counted(undoable, 'write')}, newest first, and ends the run.{first}",
            kept=[
                f"{count:,} of {label}, which has no undo."
                for label, count, can in writes
                if not can
            ]
            + ["The work and the writes of its other turns."] * in_chain,
            lost=[f"{count:,} of {label}." for label, count, can in writes if can],
            terms=[
                (f"{'Undo' if can else 'Stays in place:'} {label}", f"{count:,}")
                for label, count, can in writes
            ],
            terms_are_counts=True,
            covers=(str(undoable),),
        )

    def reach(self, context: ActionContext) -> Reach:
        reach = reach_of_stopping(context)
        reach.rows.pop(LEFT_IN_DOUBT, None)  # A rollback settles them.
        for some in family.ledger_chunks(context.run):
            standing = Effect.objects.standing().of_any(some).order_by("-pk")
            reach.add(UNDONE, standing.filter(can_undo=True))
            reach.add(STAYS, standing.filter(can_undo=False))
            if (sharing := _shared_by_others(some)).exists():
                reach.add(RELIED_ON, standing.filter(can_undo=True, key__in=sharing.values("key")))
        ledgers = family.ledgers_to_roll_back(context.run)
        reach.add(VOIDED, *requests_of_ended(context.run, ledgers))
        deliverables = Artifact.objects.deliverables()
        reach.add(OUTDATED, *in_chunks(deliverables.of_any, ledgers))
        return reach.add(
            OUTDATED, deliverables.top_level().of_any(family.ledgers_above(context.run))
        )

    def apply(self, context: ActionContext) -> None:
        status.begin_rollback(context.run, context.user)


def requests_of_ended(run: Run, ledgers: list[int]) -> list[QuerySet[Approval]]:
    """Of the children among these that have ended. Rolling one back reopens it, and voids them."""
    ended = Run.objects.filter(ledger=OuterRef("ledger"), ended_at__isnull=False)
    below = [each for each in ledgers if each != run.ledger_id]
    return in_chunks(Approval.objects.live().filter(Exists(ended)).of_any, below)


def _shared_by_others(ledgers: Sequence[int]) -> AdoptionQuerySet:
    """The calls of runs besides these that took a write as already made, by its `once` name."""
    others = Run.objects.filter(rolling_back=False, restarts=None).exclude(ledger__in=ledgers)
    sharing = Adoption.objects.current().shared()
    return sharing.filter(Exists(others.filter(ledger=OuterRef("ledger"))))
