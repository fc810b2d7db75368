"""`run.child`: a dependent run, started once and waited for."""

import json
from typing import Any

from django.db.models import Q

from ledger import audit, paths
from ledger.common.chunks import chunks
from ledger.models import Assumption, Blocker, Checkpoint, Effect, Waiver
from ledger.models.adoption import CHILD
from runs import starting
from runs.authoring.errors import WorkflowMistake
from runs.authoring.identity import Recorded
from runs.authoring.workflows import Workflow
from runs.engine import successors
from runs.engine.call import Call
from runs.engine.calls import assume, catching, child_terms, undone_blocks
from runs.engine.interrupts import PassAborted, PassYielded, ScopeSuspended
from runs.engine.journal import Saved
from runs.engine.passes import DryPass
from runs.engine.rules import lookahead, match, orphans, twins
from runs.engine.rules.findings import WriteCall
from runs.engine.scope import Scope
from runs.engine.standing_writes import Record
from runs.lifecycle import family, status, turns
from runs.lifecycle.locking import locked
from runs.models import Run
from runs.models.causes import Cause
from runs.models.states import State
from runs.registry import catalog, inputs
from runs.serialization.codec import Codec, codec_of
from runs.serialization.tagged import Unstorable

MAX_GENERATIONS = 20


def run_child(call: Call, workflow: Workflow[Any] | str, given: dict[str, Any]) -> Any:
    workflow = catalog.find(workflow) if isinstance(workflow, str) else workflow
    call.takes(given)
    codec, names = codec_of(workflow.fn), (workflow.name, *workflow.formerly)

    def made(record: Recorded) -> bool:
        return record.source == CHILD and record.label in names

    def guess(other: Record) -> Any:
        return codec.loads(call.execution.writer.unfenced(lambda: _result_of(other.key)))

    write = WriteCall(call, workflow.name, CHILD, "", made)
    saved = call.execution.journal.checkpoints.get(call.path)
    own = json.loads(saved.value) if saved else None
    if adoption := match.begin(write) if call.execution.is_resume else None:
        child_id = adoption.key
        child_terms.reaffirm(call, child_id, saved if own == child_id else None)
    else:
        call.scope.ahead.pop(call.path, None)
        if saved and own:
            saved = child_terms.hand_down(write, saved, own, workflow, given)
            _check_unchanged(write, saved, own)
            child_terms.reaffirm(call, own, saved)
        else:
            undone_blocks.recognise(write)
            if call.execution.dry:
                return lookahead.pass_over(write, guess)
        child_id = own or _start(write, workflow, given)
    # The result that is recorded in this place may be that of the child which was started here.
    mark = f"/{child_id}" if adoption and child_id != own else ""
    ending = Call(call.scope, f"{call.path}/~result{mark}", call.name, Checkpoint.Kind.RESULT, ())
    if saved := call.execution.journal.checkpoints.get(ending.path):
        ending.reuse(saved)
        return ending.value_of(ending.stored_in(saved), codec)
    catching.raise_again(call)
    return _wait_for(call, ending, child_id, codec)


def _check_unchanged(write: WriteCall, saved: Saved, child_id: str) -> None:
    try:
        match.check_child(write, saved, child_id)
    except ScopeSuspended as stop:
        call, blocker = write.call, stop.blocker
        if blocker and blocker.path == call.path and not call.execution.dry:
            child = call.execution.writer.unfenced(lambda: family.latest(child_id))
            # After a replay, `hand_down` would have given it the input if it could.
            fits = saved.epoch >= call.execution.run.epoch and child.workflow == write.label
            fits = fits and child.turn == 1
            if fits and saved.digest != call.digest and not (child.ended_at or child.rolling_back):
                blocker.detail["takes_input"] = True
                blocker.message += " Its child sends nothing now. A replay gives it the new input."
        raise


def _result_of(child_id: str) -> str:
    if not (stored := family.latest(child_id).result):
        raise Unstorable("It has no result.")
    return stored


def _wait_for(call: Call, ending: Call, child_id: str, codec: Codec) -> Any:
    if isinstance(call.execution, DryPass) and call.execution.seeks:
        raise _end_search(call, call.execution, child_id)
    child = _latest(call, child_id)
    if child.result and (call.scope.history or call.path in call.execution.journal.handled.undos):
        return ending.value_of(child.result, codec)  # A restart has not kept it.
    if call.execution.dry or call.scope.history:
        if not child.result or child.rolling_back:
            raise call.scope.stop(None)
        return ending.value_of(child.result, codec)
    child = child_terms.restart_if_rolled_back(call, child)
    detail = {"child": str(child.id)}
    if child.ended_at is None:
        child_terms.answer(call, child)
        message = f"It waits for {call.name}, the run {child}."
        raise call.stop(Cause.CHILD, message, Blocker.State.WAITING, detail=detail)
    stored, by, problem = child.result, "", ""
    if call.prior and (supplied := call.supplied):
        try:
            stored, by = codec.dumps(codec.from_json(supplied)), call.prior.detail["supplied_by"]
        except Unstorable as error:
            problem = f" The result given in its place does not fit: {error}."
    if child.state == State.FAILED_CLOSED and not by:
        message = (
            f"{call.name}, the run {child}, has failed: {child.summary}{problem} "
            "If that run is restarted, this one follows."
        )
        remedies = {"is_step": True, "marked": codec.holds_marks}
        raise call.stop(Cause.CHILD_FAILED, message, detail=detail | remedies)
    has_gaps = call.execution.writer.unfenced(lambda: turns.has_gaps(child))
    if has_gaps or child.disturbed:
        call.execution.writer.locked(lambda run: _inherit_marks(run, has_gaps=has_gaps))
    ending.record(stored, by)
    return ending.value_of(stored, codec)


def _latest(call: Call, child_id: str) -> Run:
    """An open run is the last of its restarts and turns, so one query finds those of all items."""
    waited = call.scope.parent and call.prior and call.prior.cause == Cause.CHILD
    if waited and (child := call.execution.arrivals.open_child(child_id)):
        return child
    return call.execution.writer.unfenced(lambda: family.latest(child_id))


def _end_search(call: Call, execution: DryPass, child_id: str) -> ScopeSuspended | PassAborted:
    """A child replays its parent for the assumptions at its own call. Other children can wait."""
    if child_id != execution.seeks:
        return call.scope.stop(None)
    child_terms.use_up_if_written(call, child_id)
    used = Assumption.State.USED
    execution.held_there = [held for held in call.scope.assumptions() if held.row.state != used]
    return execution.halt(PassYielded("It has come to the child."))


def _inherit_marks(run: Run, *, has_gaps: bool) -> None:
    run.has_gaps, run.disturbed = run.has_gaps or has_gaps, True
    run.save_changes()


def _start(write: WriteCall, workflow: Workflow[Any], given: dict[str, Any]) -> str:
    call, execution = write.call, write.call.execution
    check_none_rolled_back(call.scope)
    orphans.check(write)
    twins.check(write)
    assume.before_new_work(call.scope)
    stored = inputs.store(workflow, given)

    def create(run: Run) -> str:
        line = _lanes_up_from(run)
        if len(line) > MAX_GENERATIONS:
            raise WorkflowMistake(f"Child runs nest at most {MAX_GENERATIONS} deep.")
        if run.family is None:
            execution.run.family = run.family = run.lineage
            run.save_changes()
            Effect.objects.of(run).update(family=run.family)
        child = starting.create(
            workflow,
            stored,
            run.worker,
            parent=run,
            lineage=family.lineage_of(run, call.path),
            started_by_id=run.started_by_id,
            auto=run.auto,
            priority=run.priority,
            restored_at=run.restored_at,
            family=run.family,
        )
        if child.lane and (child.workflow, child.lane) in line:
            raise WorkflowMistake(
                f"{call.name} has the concurrency key {child.lane}, which a run above it holds "
                "while it waits for this child. Give the child another key or workflow."
            )
        row = call.checkpoint(json.dumps(str(child.id)))[1]
        Checkpoint.objects.create(ledger=run.ledger, **row | {"basis": ""})
        return str(child.id)

    execution.reached("before_checkpoint", call.path)
    child_id = execution.writer.locked(create)
    execution.journal.children[child_id] = workflow.name
    call.recorded()
    return child_id


def check_none_rolled_back(scope: Scope) -> None:
    """The run may be acting on the result of a child whose writes are being taken back."""
    execution = scope.execution
    if not execution.journal.children:
        return
    for child in execution.writer.unfenced(lambda: _rolled_back_below(execution.run)):
        if not execution.journal.is_waived(Waiver.Kind.CHILD, "", str(child.id)):
            message = (
                f"The run {child}, whose result this one builds on, was rolled back. Roll this "
                "one back too, or restart that one."
            )
            at = Call(scope.chain[0], "~child", "The workflow", "")
            detail = {"child": str(child.id)}
            raise at.stop(Cause.CHILD_ROLLED_BACK, message, subject=child.workflow, detail=detail)


def _rolled_back_below(run: Run) -> list[Run]:
    """Below a child that has finished. One that is still open stops by itself."""
    found = []
    rolled_back = Run.objects.filter(family=run.family, rolling_back=True, undone_by_saga=False)
    if run.restart_of_id and (since := successors.since_rollback(run)):
        rolled_back = rolled_back.exclude(ended_at__lte=since)
    for each in rolled_back:
        top = each
        while top.parent_id not in (None, run.pk):
            top = Run.objects.get(pk=top.parent_id)
        followed = top is each and not each.tell_parent and each.restarts.exists()
        if top.parent_id and top.result and not (followed or _was_made_anew(each)):
            found.append(each)
    return found


def _was_made_anew(child: Run) -> bool:
    """Whether a run above it was rolled back too, and has been restarted since."""
    since = child.parent and successors.since_rollback(child.parent)
    return bool(since and child.ended_at and child.ended_at <= since)


def close_abandoned(run: Run) -> None:
    """At the run's end: stop the children that a person has let the workflow leave behind."""
    if run.family is None:
        return
    # Not from the journal, which lacks the calls of items that finished in an earlier pass.
    calls = Checkpoint.objects.of(run).current().children()
    if started := list(calls.values_list("path", flat=True)):
        results = Checkpoint.objects.of(run).of_kind(Checkpoint.Kind.RESULT, Checkpoint.Kind.FAILED)
        taken = set(results.values_list("path", flat=True))
        left = [
            family.lineage_of(run, path)
            for path in started
            if taken.isdisjoint((f"{path}/~result", path + paths.FAILED))
        ]
        for some in chunks(left):
            which = turns.started_at(some), Q(rolling_back=False)
            status.close_children(run, run.worker, "no longer waits for it", *which)


def _lanes_up_from(run: Run) -> list[tuple[str, str]]:
    """The workflow and concurrency key of a run, and of each run above it."""
    line, parent = [(run.workflow, run.lane)], run.parent_id
    rows = Run.objects.values_list("workflow", "lane", "parent")
    while parent:
        workflow, lane, parent = rows.get(pk=parent)
        line.append((workflow, lane))
    return line


def tell_parent(child: Run) -> None:
    """Wake the parent of a child that has ended, is being rolled back, or waits for it.

    A transaction of its own, as a parent is locked before its child. `tell_parent` stays set
    until it commits, so the sweep makes up for a crash in between.
    """
    assert child.parent_id is not None
    with locked(child.parent_id) as parent:
        rolled_back = child.rolling_back and not child.undone_by_saga
        starts_over = rolled_back and not parent.ended_at and child.restarts.exists()
        if starts_over and parent.state == State.RUNNING:
            return  # Its pass has the old result in hand, and stops at its next write.
        if not Run.objects.filter(pk=child.pk, tell_parent=True).update(tell_parent=False):
            return
        if starts_over:
            _forget_result(parent, child)
        waits = not (child.ended_at or child.rolling_back)
        # An open run further up may build on it, or be the one that it waits for.
        if parent.parent_id and (parent.ended_at or waits):
            parent.tell_parent = True
        if waits:
            status.wake(parent, "engine", f"Its child {child} waits for its word.")
            return
        stopped = (
            (Cause.CHILD_FAILED, Cause.CHILD_ROLLED_BACK) if starts_over else (Cause.CHILD_FAILED,)
        )
        failed = Blocker.objects.of(parent).caused_by(*stopped)
        failed.release(dormant=False)
        status.wake(parent, "engine", f"Its child {child} has moved on.")


def _forget_result(parent: Run, child: Run) -> None:
    """The parent goes back to its call, and takes the result of the restarted child."""
    calls = Checkpoint.objects.of(parent).current()
    started = calls.children().values_list("path", flat=True)
    taken = [
        f"{path}/~result" for path in started if family.lineage_of(parent, path) == child.origin
    ]
    why = "its child was rolled back and restarted"
    calls.at_paths(taken).supersede(why)
    audit.record(
        parent.ledger, audit.ENGINE, "child_restarted", f"It follows the restart of {child}."
    )
    parent.epoch += 1
