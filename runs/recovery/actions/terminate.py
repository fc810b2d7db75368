"""Ends a run for good, and undoes nothing."""

from uuid import UUID

from approvals.models import Approval
from ledger.common.chunks import chunks
from ledger.models import Effect
from runs.lifecycle import family, status
from runs.models import Run
from runs.models.states import Ending, State
from runs.recovery.actions.base import Action
from runs.recovery.changes import CLOSED, LEFT_IN_DOUBT, VOIDED, Reach
from runs.recovery.context import ActionContext
from runs.recovery.facts import Facts
from runs.recovery.options import Option, Request, all_that_is_done, doubts, left_undone, need_open


class Terminate(Action):
    name, label, tier = "terminate", "Terminate", 2
    on_runs = urgent = stops_the_run = True

    def plan(self, facts: Facts, request: Request) -> Option:
        need_open(facts)
        return Option(
            "Ends the run for good, now. Nothing is undone, and the ledger is kept.",
            kept=all_that_is_done(facts) + doubts(facts),
            lost=left_undone(facts),
        )

    def reach(self, context: ActionContext) -> Reach:
        return reach_of_ending(context)

    def apply(self, context: ActionContext) -> None:
        close_run(context, Ending.TERMINATED, f"{context.by} terminated it.")


def reach_of_stopping(context: ActionContext) -> Reach:
    """A run that ends or rolls back takes its open approvals and children with it."""
    reach = Reach().add(VOIDED, Approval.objects.of(context.run).live())
    return add_closed(reach, family.open_below(context.run))


def reach_of_ending(context: ActionContext) -> Reach:
    doubts = Effect.objects.of(context.run).open().filter(waived=False)
    return reach_of_stopping(context).add(LEFT_IN_DOUBT, doubts)


def add_closed(reach: Reach, runs: list[UUID]) -> Reach:
    for some in chunks(runs):
        children = Run.objects.filter(pk__in=some).only("workflow")
        ledgers = children.values("ledger")
        reach.add(CLOSED, children).add(VOIDED, Approval.objects.live().of_any(ledgers))
        reach.add(LEFT_IN_DOUBT, Effect.objects.of_any(ledgers).open().filter(waived=False))
    return reach


def close_run(context: ActionContext, ending: Ending, summary: str) -> None:
    reason = context.request.reason
    summary = f"{summary} Reason: {reason}"
    status.end(context.run, State.FAILED_CLOSED, context.user, summary, reason, ending=ending)
    context.look_up_if_allowed()
