"""Sends a write again, although it may have happened."""

from ledger.common.text import counted
from ledger.models import Blocker, Effect
from runs.models import causes
from runs.models.causes import Cause
from runs.recovery.actions.base import Action
from runs.recovery.changes import SENT, STAYS, Reach
from runs.recovery.context import ActionContext
from runs.recovery.facts import Facts, Written
from runs.recovery.options import Option, Request, Unavailable, all_that_is_done, choose, need_open


class RepeatEffect(Action):
    name, label, tier = "repeat_effect", "Repeat the write", 3
    on_runs = on_items = True

    def plan(self, facts: Facts, request: Request) -> Option:
        need_open(facts)
        writes = [write for write in facts.writes if is_repeatable(facts, write)]
        if not writes and request.step and not (facts.running or facts.rolling_back):
            writes = [write for write in facts.writes if not (write.is_open or write.loose)]
        if not writes:
            settling = any(cause == Cause.SETTLING for cause, _ in facts.causes)
            raise Unavailable(
                "The engine is still finding out whether it happened."
                if settling
                else "The run is not stopped at a write that may have happened."
            )
        if not (writes := [write for write in writes if not write.repeat_approved]):
            raise Unavailable("The repeat is approved already. It is sent when the run gets there.")
        if len(writes) > 1:
            return choose("Sends one write again.", writes)
        write = writes[0]
        if write.is_open:
            summary = f"Sends {write} again, with the same key, unless a last lookup finds it."
            risk = "If the earlier attempt did land, the receiver may have it twice."
        else:
            summary = f"Makes {write} a second time, with a new key."
            risk = "The first write stays in place. It is not undone."
        return Option(
            summary,
            kept=all_that_is_done(facts),
            redone=[f"{counted(1, 'write')}: {write}."],
            lost=[risk],
            terms=[*write.terms, ("Key of the earlier attempt", write.key), ("Risk", risk)],
            write=write,
        )

    def reach(self, context: ActionContext) -> Reach:
        write = context.option.write
        assert write is not None
        row = Effect.objects.of(context.run).with_key(write.key)
        reach = Reach().add(SENT if write.description else STAYS, row)
        return reach.releasing(Blocker.objects.of(context.run).at_path(write.path))

    def apply(self, context: ActionContext) -> None:
        """The approval is used up by the worker, in the transaction that commits the intent."""
        effect = context.effect()
        blocker = Blocker.objects.of(context.run).at_path(effect.path)
        if blocker.exists():
            context.release(blocker)
        else:
            context.run.epoch += 1


def is_repeatable(facts: Facts, write: Written) -> bool:
    """Whether the workflow stands at this write, with the arguments that a repeat would have."""
    stopped = facts.blocker_of(write)
    if write.loose or (facts.rolling_back and not write.is_undo) or stopped is None:
        return False
    if stopped.detail.get("to_undo") or (facts.running and not stopped.is_stuck):
        return False
    unknown = stopped.cause in causes.UNKNOWN and not stopped.detail.get("changed")
    return (unknown and write.is_open) or stopped.cause in causes.ANOTHER_WRITE
