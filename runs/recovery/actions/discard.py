"""Ends a run for good, and marks its outputs as not to be used."""

from ledger.common.text import counted
from ledger.models import Artifact, Effect
from runs.models.states import Ending
from runs.recovery.actions.base import Action
from runs.recovery.actions.terminate import close_run, reach_of_ending
from runs.recovery.changes import OUTDATED, STAYS, Reach
from runs.recovery.context import ActionContext
from runs.recovery.facts import Facts
from runs.recovery.options import Option, Request, doubts, left_undone, need_open, writes_made


class Discard(Action):
    name, label, tier = "discard", "Discard", 3
    on_runs = stops_the_run = True

    def plan(self, facts: Facts, request: Request) -> Option:
        need_open(facts)
        return Option(
            "Ends the run for good, and marks its outputs as not to be used. Nothing is undone.",
            kept=["The ledger and the audit trail.", *writes_made(facts), *doubts(facts)],
            lost=[f"The use of {counted(facts.artifacts, 'artifact')}.", *left_undone(facts)],
            terms=[
                (f"Stays in place: {label}", f"{count:,}") for label, count, _ in facts.in_place
            ],
            terms_are_counts=True,
        )

    def reach(self, context: ActionContext) -> Reach:
        artifacts = Artifact.objects.of(context.run).current().defer("content")
        standing = Effect.objects.of(context.run).standing()
        return reach_of_ending(context).add(OUTDATED, artifacts).add(STAYS, standing)

    def apply(self, context: ActionContext) -> None:
        Artifact.objects.of(context.run).update(fate=Artifact.Fate.DISCARDED)
        close_run(
            context,
            Ending.DISCARDED,
            f"It was discarded at the request of {context.by}; its outputs are not to be used.",
        )
