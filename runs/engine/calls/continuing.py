"""`run.continue_as_new`: this turn ends as a return would, and the next starts in that commit."""

import uuid
from typing import Any

from ledger import audit
from ledger.common.chunks import chunks
from ledger.models import Effect, Restore, Signal
from ledger.models.effect import Outcome
from runs import starting
from runs.authoring.errors import WorkflowMistake
from runs.engine import successors
from runs.engine.call import Call
from runs.engine.passes import Pass
from runs.engine.scope import Scope
from runs.lifecycle import admission, family, status, turns
from runs.lifecycle.locking import locked
from runs.models import Run
from runs.registry import inputs

NAME = "Continue as new"
PATH = "~next"


def prepare(call: Call, given: dict[str, Any]) -> None:
    """Check here all that the hand-over needs, as an error in that could not stop the run."""
    execution, workflow = call.execution, call.execution.workflow
    assert workflow is not None
    if call.scope.parent:
        raise WorkflowMistake(
            "continue_as_new ends the whole run, so it cannot be called in an item or a branch."
        )
    if call.scope.in_saga:
        raise WorkflowMistake(
            "continue_as_new cannot be called inside a saga, as the next run could not undo this "
            "one's writes. Call it after the block."
        )
    stored = inputs.store(workflow, given)
    admission.columns(workflow, stored)
    execution.next_input = stored


def give_way_to_a_cancel(root: Scope) -> None:
    """A cancel passes on only if the code has not met it, and not through a whole turn."""
    run = root.execution.run
    if root.cancelled or (run.cancel_note and run.continues and not root.execution.is_resume):
        root.execution.next_input = None


def hand_over(old: Run, execution: Pass) -> Run:
    """Under the old turn's lock, before it is ended. Returns the new one."""
    assert execution.workflow is not None
    assert execution.next_input is not None
    old.chain = old.origin
    # Derived, so that a restored database arrives at the same keys.
    lineage = uuid.uuid5(old.lineage, PATH)
    fields = {
        **_start_key(old),
        **_limits(old, has_own_deadline=not execution.workflow.deadline),
        **{
            name: getattr(old, name)
            for name in ("goal", "auto", "priority", "chain", "cancel_note")
        },
        **{name: getattr(old, name) for name in ("parent_id", "owner_id", "started_by_id")},
        "continues": old.pk,
        "turn": old.turn + 1,
    }
    # After a parent's rollback the chain is gone through again. Each turn inherits its writes.
    before = turns.in_chain(old).filter(lineage=lineage).first() if old.restart_of_id else None
    if before:
        changed = execution.next_input != before.input
        new = successors.create(
            before, execution.next_input, old.worker, new_input=changed, **fields
        )
    else:
        new = starting.create(
            execution.workflow,
            execution.next_input,
            old.worker,
            lineage=lineage,
            restored_at=None if _is_past_the_restore(old) else old.restored_at,
            **({"family": old.family, "digest_key": old.digest_key} if old.parent_id else {}),
            **fields,
        )
    old.continued_as = new.pk
    Signal.objects.of(old).untaken().update(ledger_id=new.ledger_id)
    if old.parent_id:
        # Or each turn's children would have those of all earlier turns for twins.
        for some in chunks(family.ledgers_below(old)):
            Effect.objects.of_any(some).update(family=None)
    if old.pause_asked:
        with locked(new.pk) as queued:
            status.pause(queued, audit.ENGINE)
    execution.reached("before_commit", PATH)
    return new


def _limits(old: Run, *, has_own_deadline: bool) -> dict[str, Any]:
    """It keeps its place in its lane, and a deadline that it was given at the start."""
    names = ["lane", "lane_size", "in_lane"] if old.lane else []
    return {name: getattr(old, name) for name in [*names, *["deadline"] * has_own_deadline]}


def _start_key(old: Run) -> dict[str, Any]:
    """Take it from the run that holds it, which a restart may have replaced."""
    holder = old
    while not holder.start_key and holder.restart_of:
        holder = holder.restart_of
    if not (key := holder.start_key):
        return {}
    Run.objects.filter(pk=holder.pk).update(start_key="")
    holder.start_key = ""
    return {
        "start_key": key,
        "start_digest": holder.start_digest,
        "start_digest_key": holder.key_of_start_digest,
    }


def _is_past_the_restore(old: Run) -> bool:
    """Whether an admin has ended it, and this turn made a write that the lost time had not.

    Otherwise every write of the chain would wait for a lookup, or a person, for ever.
    """
    if not old.restored_at or Restore.objects.open().exists():
        return False
    made = Effect.objects.of(old).happened().values_list("attempts", flat=True)
    return any("restored" in first and first["outcome"] == Outcome.ABSENT for first, *_ in made)
