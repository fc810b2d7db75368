"""Lets a rollback undo a write on which other runs rely."""

from ledger.models import Adoption, Artifact, Effect, Waiver
from runs.models.causes import Cause
from runs.recovery.actions.base import Action
from runs.recovery.changes import OUTDATED, UNDONE, Reach
from runs.recovery.context import ActionContext
from runs.recovery.facts import Facts
from runs.recovery.options import Option, Request, Unavailable, need_open


class UndoShared(Action):
    name, label, tier = "undo_shared", "Undo it for all runs", 2
    on_runs = True

    def plan(self, facts: Facts, request: Request) -> Option:
        need_open(facts)
        if not (stops := facts.stops_on({Cause.RELIED_ON})):
            raise Unavailable("No undo is held back for the sake of other runs.")
        return Option(
            f"Goes on with {stops[0]}, although other runs rely on that write.",
            lost=[
                "The write. Each open run that relies on it stops, and each ended one is marked."
            ],
            stopped=stops[0],
        )

    def reach(self, context: ActionContext) -> Reach:
        assert context.option.stopped is not None
        key = context.option.stopped.detail["undoing"]
        sharing = (
            Adoption.objects.current().with_key(key).shared().exclude(ledger=context.run.ledger)
        )
        theirs = Artifact.objects.deliverables().top_level().of_any(sharing.values("ledger"))
        reach = super().reach(context).add(UNDONE, Effect.objects.of(context.run).with_key(key))
        return reach.add(OUTDATED, theirs)

    def apply(self, context: ActionContext) -> None:
        stopped = context.option.stopped
        assert stopped is not None
        context.waive(Waiver.Kind.UNDO, [(stopped.path, stopped.detail["undoing"], str(stopped))])
        context.release(context.target)
