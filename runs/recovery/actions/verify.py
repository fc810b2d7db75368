"""Asks the receiver whether a write in doubt happened."""

from ledger.models import Blocker
from ledger.models.blocker import BlockerQuerySet
from ledger.models.effect import EffectQuerySet
from runs.models import causes
from runs.models.causes import Cause
from runs.models.states import State
from runs.recovery import selection
from runs.recovery.actions.base import Action
from runs.recovery.changes import LOOKED_UP, Reach
from runs.recovery.context import ActionContext
from runs.recovery.facts import Facts
from runs.recovery.options import Option, Request, Unavailable, all_that_is_done, in_doubt, is_idle


class Verify(Action):
    name, label, tier = "verify", "Look up the write", 1
    on_runs = on_items = keeps_still = True

    def plan(self, facts: Facts, request: Request) -> Option:
        doubtful = in_doubt(facts)
        if not doubtful:
            raise Unavailable("No write is in doubt.")
        if not any(write.can_verify for write in doubtful):
            raise Unavailable(f"{doubtful[0].name} has no lookup. Check at the receiver yourself.")
        if facts.state == State.QUEUED and not any(is_idle(facts, write) for write in doubtful):
            raise Unavailable("A worker is about to look it up.")
        what = str(doubtful[0]) if len(doubtful) == 1 else "each write in doubt"
        return Option(
            f"Asks the receiver whether {what} happened. The lookup itself writes nothing.",
            kept=all_that_is_done(facts),
        )

    def reach(self, context: ActionContext) -> Reach:
        by_a_pass, others, waiting = _lookups(context)
        return Reach().add(LOOKED_UP, by_a_pass, others).releasing(waiting, voiding=False)

    def apply(self, context: ActionContext) -> None:
        _, others, waiting = _lookups(context)
        others.schedule_lookup()
        context.release(waiting)


def _lookups(context: ActionContext) -> tuple[EffectQuerySet, EffectQuerySet, BlockerQuerySet]:
    """The writes that a pass looks up, those for the background, and the stops at the first."""
    run = context.run
    doubtful = selection.effects(run, context.request).verifiable()
    waiting = Blocker.objects.of(run).at_paths(doubtful.values("path"))
    waiting = waiting.caused_by(*causes.UNKNOWN, Cause.SETTLING).reached()
    others = doubtful
    if context.facts.running:
        others, waiting = doubtful.filter(waived=True), waiting.stuck()
    if run.state == State.PAUSED:
        waiting = waiting.none()
    elif context.facts.root_stuck:
        waiting = waiting.top_level()
    places = waiting.values("path")
    return doubtful.at_paths(places), others.exclude(path__in=places), waiting
