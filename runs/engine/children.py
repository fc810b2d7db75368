"""`run.child`: a dependent run, started once and waited for."""

import json
import uuid
from typing import Any

from ledger.models import Blocker, Checkpoint
from runs import catalog, inputs, standing, starting
from runs.authoring.errors import WorkflowMistake
from runs.authoring.workflows import Workflow
from runs.causes import Cause
from runs.engine import assumptions, guard
from runs.engine.calls import Call
from runs.engine.chunks import chunks
from runs.engine.dropped import Action
from runs.engine.passes import Pass
from runs.locking import locked
from runs.models import Run
from runs.states import State
from runs.values.codec import codec_of
from runs.values.tagged import Unstorable

MAX_GENERATIONS = 20


def run_child(call: Call, workflow: Workflow[Any] | str, given: dict[str, Any]) -> Any:
    workflow = catalog.find(workflow) if isinstance(workflow, str) else workflow
    call.takes(given)
    journal, codec = call.turn.journal, codec_of(workflow.fn)
    if saved := journal.checkpoints.get(call.path):
        # A child may have written, so it is never redone, whatever has changed.
        if saved.digest != call.digest:
            raise call.mismatch(Checkpoint, saved.pk, is_child=True)
        child_id = json.loads(saved.value)
    else:
        child_id = _start(call, workflow, given)
    ending = Call(call.scope, f"{call.path}/~result", call.name, Checkpoint.Kind.RESULT, ())
    if saved := journal.checkpoints.get(ending.path):
        ending.reuse(saved)
        return ending.value_of(saved.value, codec)
    if call.turn.dry:
        raise call.scope.stop(None)
    child = call.turn.writer.unfenced(lambda: _latest(child_id))
    detail = {"child": str(child.id)}
    if child.ended_at is None:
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
    if child.has_gaps or child.disturbed:
        call.turn.writer.locked(lambda run: _inherit_marks(run, child))
    ending.record(stored, by)
    return ending.value_of(stored, codec)


def _inherit_marks(run: Run, child: Run) -> None:
    run.has_gaps, run.disturbed = run.has_gaps or child.has_gaps, True
    run.save_changes()


def _start(call: Call, workflow: Workflow[Any], given: dict[str, Any]) -> str:
    guard.check_nothing_unreached(call)
    guard.check_not_moved(call, Action(workflow=workflow.name))
    assumptions.go_live(call.scope)
    stored = inputs.store(workflow, given)

    def create(run: Run) -> str:
        line = _lanes_up_from(run)
        if len(line) > MAX_GENERATIONS:
            raise WorkflowMistake(f"Child runs nest at most {MAX_GENERATIONS} deep.")
        child = starting.create(
            workflow,
            stored,
            run.worker,
            parent=run,
            lineage=lineage_of(run, call.path),
            started_by_id=run.started_by_id,
            auto=run.auto,
            priority=run.priority,
            restored_at=run.restored_at,
        )
        if child.lane and (child.workflow, child.lane) in line:
            raise WorkflowMistake(
                f"{call.name} has the concurrency key {child.lane}, which a run above it holds "
                "while it waits for this child. Give the child another key or workflow."
            )
        row = call.checkpoint(json.dumps(str(child.id)))[1]
        Checkpoint.objects.create(ledger=run.ledger, **row | {"basis": ""})
        return str(child.id)

    call.turn.reached("before_checkpoint", call.path)
    child_id = call.turn.writer.locked(create)
    call.recorded()
    return child_id


def close_abandoned(run: Run, turn: Pass) -> None:
    """At the run's end: stop the children whose result the workflow no longer asks for."""
    saved = turn.journal.checkpoints
    if started := [path for path, row in saved.items() if row.kind == Checkpoint.Kind.CHILD]:
        results = Checkpoint.objects.filter(ledger=run.ledger, kind=Checkpoint.Kind.RESULT)
        taken = set(results.values_list("path", flat=True))
        left = [lineage_of(run, path) for path in started if f"{path}/~result" not in taken]
        for some in chunks(left):
            standing.close_children(run, run.worker, "no longer waits for it", lineage__in=some)


def lineage_of(parent: Run, path: str) -> uuid.UUID:
    """Of the child that a call started, and of every restart of that child."""
    return uuid.uuid5(parent.lineage, path)


def _lanes_up_from(run: Run) -> list[tuple[str, str]]:
    """The workflow and concurrency key of a run, and of each run above it."""
    line, parent = [(run.workflow, run.lane)], run.parent_id
    rows = Run.objects.values_list("workflow", "lane", "parent")
    while parent:
        workflow, lane, parent = rows.get(pk=parent)
        line.append((workflow, lane))
    return line


def _latest(child_id: str) -> Run:
    child = Run.objects.get(pk=child_id)
    while child.ended_at and (successor := child.restarts.first()):
        child = successor
    return child


def tell_parent(child: Run) -> None:
    """Wake the parent of a child that has ended.

    A transaction of its own, as a parent is locked before its child. `tell_parent` stays set
    until it commits, so the sweep makes up for a crash in between.
    """
    assert child.parent_id is not None
    with locked(child.parent_id) as parent:
        if Run.objects.filter(pk=child.pk, tell_parent=True).update(tell_parent=False):
            failed = Blocker.objects.filter(ledger=parent.ledger, cause=Cause.CHILD_FAILED)
            failed.update(state=Blocker.State.RELEASED, dormant=False)
            standing.wake(parent, "engine", f"Its child {child} has moved on.")
