"""Goes on with the recorded value of a changed assumption."""

from ledger.models import Artifact, Assumption
from ledger.models.blocker import BlockerQuerySet
from runs.models.causes import Cause
from runs.recovery import queries
from runs.recovery.actions.base import Action
from runs.recovery.changes import OUTDATED, Reach
from runs.recovery.context import ActionContext
from runs.recovery.facts import Facts
from runs.recovery.options import Option, Request, Unavailable, all_that_is_done, need_forward


class KeepFrozen(Action):
    name, label, tier = "keep_frozen", "Keep the recorded source", 2
    on_runs = True

    def plan(self, facts: Facts, request: Request) -> Option:
        need_forward(facts)
        if not facts.stuck_on({Cause.DRIFT}):
            raise Unavailable("No assumption has changed.")
        return Option(
            f"Goes on with the recorded value of {', '.join(facts.drifted or facts.changed)}, "
            "and stops checking it.",
            kept=all_that_is_done(facts),
            lost=["The change is ignored. Outputs that rest on it stay marked stale."],
        )

    def reach(self, context: ActionContext) -> Reach:
        stale = Artifact.objects.of(context.run).deliverables().filter(stale=True)
        return Reach().releasing(_stops(context)).add(OUTDATED, stale)

    def apply(self, context: ActionContext) -> None:
        queries.drifted(context.run, context.selected).update(state=Assumption.State.FROZEN)
        context.release(_stops(context))


def _stops(context: ActionContext) -> BlockerQuerySet:
    return context.selected.caused_by(Cause.DRIFT).stuck()
