"""Ends a run for good, and undoes nothing."""

from approvals.models import Approval
from ledger.common.chunks import chunks
from runs.lifecycle import family, status
from runs.models import Run
from runs.models.states import State
from runs.recovery.actions.base import Action
from runs.recovery.changes import CLOSED, VOIDED, Reach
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
        return reach_of_stopping(context)

    def apply(self, context: ActionContext) -> None:
        close_run(context, f"{context.by} terminated it.")


def reach_of_stopping(context: ActionContext) -> Reach:
    """A run that ends or rolls back takes its open approvals and children with it."""
    live = Approval.objects.live()
    reach = Reach().add(VOIDED, live.of(context.run))
    for some in chunks(family.open_below(context.run)):
        children = Run.objects.filter(pk__in=some).only("workflow")
        reach.add(CLOSED, children).add(VOIDED, live.of_any(children.values("ledger")))
    return reach


def close_run(context: ActionContext, summary: str) -> None:
    reason = context.request.reason
    status.end(
        context.run, State.FAILED_CLOSED, context.user, f"{summary} Reason: {reason}", reason
    )
    context.look_up_if_allowed()
