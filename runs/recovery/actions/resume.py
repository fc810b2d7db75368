"""Lets a paused or stopped run go on as it is."""

from ledger.models.blocker import BlockerQuerySet
from runs.lifecycle import status
from runs.models import causes
from runs.models.causes import RESUMABLE, Cause
from runs.models.states import State
from runs.recovery.actions.base import Action
from runs.recovery.changes import Reach
from runs.recovery.context import ActionContext
from runs.recovery.facts import Facts
from runs.recovery.options import (
    Option,
    Request,
    Unavailable,
    all_that_is_done,
    going_on,
    need_open,
)

IN_DOUBT = "A write may have happened. Look it up, confirm it, or ask to repeat it."


class Resume(Action):
    name, label, tier = "resume", "Resume", 1
    on_runs = on_items = True

    def plan(self, facts: Facts, request: Request) -> Option:
        need_open(facts)
        if facts.state != State.PAUSED and not facts.pausing and not facts.stuck_on(RESUMABLE):
            if facts.stuck_on(causes.UNKNOWN):
                raise Unavailable(IN_DOUBT)
            if facts.stuck_on({Cause.QUESTION}):
                raise Unavailable("It has asked a question. Use the action answer.")
            if facts.in_state("blocked", "failed"):
                raise Unavailable("Resuming would not end what it is stopped at.")
            raise Unavailable(
                f"The run is {State(facts.state).label.lower()}, and needs no resume."
            )
        summary = (
            "The same run goes on from its last safe checkpoint, once its assumptions are checked."
        )
        if facts.state == State.PAUSED:
            return Option(summary, kept=all_that_is_done(facts))
        return going_on(facts, summary, "Only the call that it stopped at.")

    def reach(self, context: ActionContext) -> Reach:
        paused = context.run.pause_asked or context.run.state == State.PAUSED
        return Reach() if paused else Reach().releasing(_resumable(context))

    def apply(self, context: ActionContext) -> None:
        if context.run.pause_asked:
            context.run.pause_asked = False
        elif context.run.state == State.PAUSED:
            status.unpause(context.run, context.user)
        else:
            context.release(_resumable(context))


def _resumable(context: ActionContext) -> BlockerQuerySet:
    return context.leaving_requests(context.selected.stuck().caused_by(*RESUMABLE))
