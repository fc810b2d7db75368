"""Asks the workflow to stop, and lets it clean up first."""

from approvals.models import Approval
from ledger.common.chunks import chunks
from ledger.common.text import clean, counted, listing
from ledger.models import Artifact, Assumption, Effect
from runs.lifecycle import cancelling, family
from runs.models import Run
from runs.recovery import queries
from runs.recovery.actions.base import Action
from runs.recovery.actions.roll_back import requests_of_ended
from runs.recovery.changes import (
    CANCELLED,
    MAY_OUTDATE,
    MAY_UNDO,
    MAY_VOID,
    STAYS,
    VOIDED,
    Reach,
    in_chunks,
)
from runs.recovery.context import ActionContext
from runs.recovery.facts import Facts
from runs.recovery.options import Option, Request, Unavailable, need_open


class Cancel(Action):
    name, label, tier = "cancel", "Cancel", 2
    on_runs = whole_run = urgent = winds_down = True

    def plan(self, facts: Facts, request: Request) -> Option:
        need_open(facts)
        if facts.rolling_back:
            raise Unavailable("The run is being rolled back.")
        if facts.cancelling:
            raise Unavailable("It is being cancelled already. To end it at once, terminate it.")
        writes = [
            *facts.in_place,
            *((f"{label} in a child run", count, can) for label, count, can in facts.below),
        ]
        lost = ["All that the workflow has not yet reached, and approvals that it waits for."]
        if left := facts.items.get("pending", 0) + facts.items.get("failed", 0):
            lost.append(f"{counted(left, 'unfinished item')}.")
        if facts.children:
            lost.append("Any child run that is still open. Each is cancelled too.")
        lost += [
            f"{count:,} of {label}, if a saga or the workflow's own clean-up undoes it."
            for label, count, can in writes
            if can
        ]
        if facts.drifted:
            lost.append(f"The change of {listing(facts.drifted)}: the clean-up ignores it.")
        first = " Writes in doubt are settled first." if facts.unknown else ""
        return Option(
            "Tells the workflow to stop at its wait or next call. It cleans up as its code says, "
            f"which may send writes and undos, and the run then ends for good.{first}",
            kept=[
                "The ledger.",
                *(f"{n:,} of {label}, which has no undo." for label, n, can in writes if not can),
            ],
            lost=lost,
        )

    def reach(self, context: ActionContext) -> Reach:
        """Which writes are undone is for the workflow's code to say, when it is told."""
        live = Approval.objects.live()
        reach = Reach().add(VOIDED, live.of(context.run))
        for ids in chunks(family.open_below(context.run)):
            children = Run.objects.filter(pk__in=ids, rolling_back=False).only("workflow")
            reach.add(CANCELLED, children).add(VOIDED, live.of_any(children.values("ledger")))
        for some in family.ledger_chunks(context.run):
            standing = Effect.objects.standing().of_any(some).order_by("-pk")
            reach.add(MAY_UNDO, standing.filter(can_undo=True))
            reach.add(STAYS, standing.filter(can_undo=False))
        if family.has_writes(context.run, can_undo=True):
            ledgers = family.ledgers_to_roll_back(context.run)
            reach.add(MAY_OUTDATE, *in_chunks(Artifact.objects.deliverables().of_any, ledgers))
            reach.add(MAY_VOID, *requests_of_ended(context.run, ledgers))
        return reach

    def apply(self, context: ActionContext) -> None:
        reason = context.request.reason.strip()
        stop = "" if reason.endswith((".", "!", "?")) else "."
        note = clean(f"{context.by} cancelled it. Reason: {reason}{stop}", 1500)
        queries.drifted(context.run, context.selected).update(state=Assumption.State.FROZEN)
        cancelling.cancel(context.run, context.user, note)
