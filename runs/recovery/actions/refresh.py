"""Goes on with the present value of a changed assumption."""

from ledger.common.text import counted
from runs.engine.calls import drift
from runs.recovery.actions.base import Action
from runs.recovery.changes import Reach
from runs.recovery.context import ActionContext
from runs.recovery.facts import Facts
from runs.recovery.options import Option, Request, Unavailable, need_forward, writes_made


class Refresh(Action):
    name, label, tier = "refresh", "Refresh and go on", 1
    on_runs = whole_run = True

    def plan(self, facts: Facts, request: Request) -> Option:
        need_forward(facts)
        if not (names := ", ".join(facts.changed + facts.frozen)):
            raise Unavailable("No assumption is known to have changed.")
        stale = f"{counted(facts.stale, 'stale output')}. " if facts.stale else ""
        return Option(
            f"Goes on with the current value of {names}.",
            kept=["Every result that does not rest on what changed.", *writes_made(facts)],
            redone=[f"{stale}Whatever is computed from the new value."],
            lost=["Approvals that rested on the old value. They are asked for again."],
        )

    def reach(self, context: ActionContext) -> Reach:
        return context.reach_of_entering_again()

    def apply(self, context: ActionContext) -> None:
        drift.refresh(context.run)
        context.enter_everything_again()
