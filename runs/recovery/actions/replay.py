"""Redoes the steps from a checkpoint on."""

from ledger.common.text import counted
from ledger.models import Checkpoint
from ledger.models.checkpoint import CheckpointQuerySet
from runs.lifecycle import anew
from runs.recovery import queries
from runs.recovery.actions.base import Action
from runs.recovery.changes import REDONE, Reach
from runs.recovery.context import ActionContext
from runs.recovery.facts import Facts
from runs.recovery.options import Option, Request, Unavailable, need_forward


class Replay(Action):
    name, label, tier = "replay", "Replay from a checkpoint", 1
    on_runs = whole_run = True

    def plan(self, facts: Facts, request: Request) -> Option:
        need_forward(facts)
        if (after := facts.replay) is None:
            raise Unavailable("There is no such finished step to replay from.")
        kept, over = [f"Everything before {after.start}."], "At least " * after.at_least
        if after.effects:
            kept.append(f"{over}{counted(after.effects, 'write')} after it; none is sent again.")
        if after.decisions:
            kept.append(
                f"{counted(after.decisions, 'decision')} after it, unless its subject changes."
            )
        steps = counted(after.steps, "step")
        return Option(
            f"Redoes the read-only steps from {after.start} on.",
            kept=kept,
            redone=[f"{over}{steps}. The old results stay on record as superseded."],
            needs=("step",),
            tier=2 if after.effects or after.decisions else 1,
        )

    def reach(self, context: ActionContext) -> Reach:
        return context.reach_of_entering_again().add(REDONE, _steps(context)[1])

    def apply(self, context: ActionContext) -> None:
        start, steps = _steps(context)
        steps.supersede(f"{context.by} replayed from {start}")
        if start:
            failures = Checkpoint.objects.of_kind(Checkpoint.Kind.FAILED)
            anew.after_replay(
                context.run, queries.after(failures, start, context.request), "it was replayed"
            )
        context.enter_everything_again()


def _steps(context: ActionContext) -> tuple[Checkpoint | None, CheckpointQuerySet]:
    steps = Checkpoint.objects.steps().defer("value", "arguments")
    start = queries.replay_start(context.run, context.request, context.facts.stopped)
    return start, queries.after(steps, start, context.request) if start else steps.none()
