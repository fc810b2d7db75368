"""Stops a run at its next checkpoint."""

from runs.lifecycle import status
from runs.models.states import State
from runs.recovery.actions.base import Action
from runs.recovery.context import ActionContext
from runs.recovery.facts import Facts
from runs.recovery.options import Option, Request, Unavailable, all_that_is_done, need_open


class Pause(Action):
    name, label, tier = "pause", "Pause", 1
    on_runs = urgent = keeps_still = stops_the_run = True

    def plan(self, facts: Facts, request: Request) -> Option:
        need_open(facts)
        if facts.state == State.PAUSED or facts.pausing:
            raise Unavailable(
                "It is pausing already." if facts.pausing else "It is paused already."
            )
        summary = "Stops at the next checkpoint. Timers and retries wait until it is resumed."
        return Option(summary, kept=all_that_is_done(facts))

    def apply(self, context: ActionContext) -> None:
        if context.facts.running:
            context.run.pause_asked = True
        else:
            status.pause(context.run, context.user, context.request.reason)
