"""Skips every stuck item, so that the run can end."""

from ledger.common.text import counted
from runs.recovery.actions.base import Action
from runs.recovery.actions.skip import A_GAP, reach_of_skipping, skip_items, stuck_items
from runs.recovery.changes import Reach
from runs.recovery.context import ActionContext
from runs.recovery.facts import Facts
from runs.recovery.options import (
    Option,
    Request,
    Unavailable,
    all_that_is_done,
    doubts,
    need_forward,
)


class ClosePartial(Action):
    name, label, tier = "close_partial", "Close as partly complete", 2
    on_runs = True

    def plan(self, facts: Facts, request: Request) -> Option:
        need_forward(facts)
        if facts.root_stuck:
            raise Unavailable("The run itself is blocked, not only some items.")
        if facts.stuck_elsewhere:
            raise Unavailable("Other items are stuck too. Skip these, or close the whole run.")
        if not (count := facts.in_state("blocked", "failed")):
            raise Unavailable("No item is stuck.")
        return Option(
            f"Skips {counted(count, 'stuck item')}, runs the rest of the workflow, "
            "and ends for good.",
            kept=all_that_is_done(facts) + doubts(facts),
            lost=[f"The remaining work of {counted(count, 'item')}.", A_GAP],
            covers=(str(count),),
        )

    def reach(self, context: ActionContext) -> Reach:
        return reach_of_skipping(context, stuck_items(context))

    def apply(self, context: ActionContext) -> None:
        skip_items(context, stuck_items(context))
