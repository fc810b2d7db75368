"""A parent's side of the rule that a child sends nothing on terms which it no longer has.

It hands a new input down, lets the children that wait for it go on, and stops those whose items are
gone. `parents` is the child's side.
"""

import json
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from django.db.models import Q, QuerySet

from approvals import lifecycle
from approvals.models import Approval
from ledger import audit
from ledger.common.chunks import chunks
from ledger.common.text import clean
from ledger.models import Adoption, Blocker, Checkpoint, Effect
from ledger.models.adoption import CHILD
from ledger.models.blocker import BlockerQuerySet
from ledger.models.checkpoint import CheckpointQuerySet
from runs import descriptions
from runs.authoring.workflows import Workflow
from runs.engine import successors
from runs.engine.call import SHOWN_ARGUMENTS, Call
from runs.engine.calls import assume
from runs.engine.journal import Saved
from runs.engine.passes import Pass
from runs.engine.rules import match
from runs.engine.rules.findings import WriteCall
from runs.lifecycle import family, release, status, turns
from runs.lifecycle.locking import locked
from runs.models import Run
from runs.models.causes import Cause
from runs.models.states import State
from runs.registry import catalog, inputs


def hand_down(
    write: WriteCall, saved: Saved, child_id: str, workflow: Workflow[Any], given: dict[str, Any]
) -> Saved:
    """After a recovery, a child that has not finished gets the input that its call now has.

    Its own rules then decide about any write that it has made with the old one.
    """
    call, execution = write.call, write.call.execution
    if execution.dry or saved.digest == call.digest or call.scope.history:
        return saved
    writes, child = (
        execution.journal.writes,
        execution.writer.unfenced(lambda: family.latest(child_id)),
    )
    if saved.epoch >= execution.run.epoch and not child.starts_again:
        return saved
    if child.workflow not in (workflow.name, *workflow.formerly) or child_id in writes.answers:
        return saved
    finished = (child.ended_at or child.rolling_back) and not _starts_again(execution, child)
    child = execution.writer.unfenced(partial(turns.to_restart, child))
    # A later turn has the input that the one before it chose.
    if finished or child.turn > 1 or match.elsewhere(write)[1]:
        return saved
    assume.before_new_work(call.scope)
    stored = inputs.store(workflow, given)

    def change(run: Run) -> bool:
        with locked(child.pk) as theirs:
            if (theirs.ended_at, theirs.rolling_back) != (child.ended_at, child.rolling_back):
                return False
            if theirs.state == State.RUNNING or theirs.restarts.exists():
                return False
            (_restart if theirs.ended_at else _replace_input)(run, theirs, stored)
        shown = clean(call.arguments, SHOWN_ARGUMENTS)
        Checkpoint.objects.with_ids([saved.pk]).update(digest=call.digest, arguments=shown)
        return True

    if not execution.writer.locked(change):
        # The child tells its parent when it comes to a write, or ends.
        message = f"It waits to give {call.name}, the run {child}, its new input."
        raise call.stop(
            Cause.CHILD, message, Blocker.State.WAITING, detail={"child": str(child.id)}
        )
    with writes.lock:  # It is no longer the twin of a call with its old input.
        alike = writes.by_digest.get(saved.digest, [])
        alike[:] = [record for record in alike if record.key != child_id]
    execution.progressed = True
    return saved._replace(digest=call.digest)


def _replace_input(parent: Run, child: Run, stored: str) -> None:
    message = f"Its parent, the run {parent}, gave it a new input."
    audit.record(child.ledger, audit.ENGINE, "input_replaced", message)
    for approval in Approval.objects.in_force(child.ledger_id):
        lifecycle.void(child.ledger, approval, message)
    release.enter_everything_again(child, "replace_input")
    child.input, child.input_epoch, child.disturbed = stored, child.epoch, True
    child.title = descriptions.of_run(catalog.find(child.workflow), stored)
    child.interventions += 1
    status.wake(child, audit.ENGINE, message)


def _starts_again(execution: Pass, child: Run) -> bool:
    """Whether it went down with a rollback that this run has been restarted after, or its
    call is being made anew."""
    if child.state != State.FAILED_CLOSED or not (
        execution.run.restart_of_id or child.starts_again
    ):
        return False

    def read() -> bool:
        since = successors.since_rollback(execution.run)
        in_doubt = Effect.objects.of(child).open()
        went_down = child.starts_again or bool(since and child.ended_at and child.ended_at <= since)
        return went_down and not in_doubt.undos().exists()

    return execution.writer.unfenced(read)


def restart_if_rolled_back(call: Call, child: Run) -> Run:
    """The child to wait for. Its writes that were undone are made again, under new keys."""
    if call.scope.cancel_reason or not _starts_again(call.execution, child):
        return child
    assume.before_new_work(call.scope)

    def restart(run: Run) -> Run:
        with locked(turns.to_restart(child).pk) as theirs:
            if not theirs.restarts.exists():
                _restart(run, theirs, theirs.input)
        return family.latest(child.pk)

    call.execution.progressed = True
    return call.execution.writer.locked(restart)


def _restart(parent: Run, child: Run, stored: str) -> None:
    changed, by = stored != child.input, parent.started_by_id
    new = successors.create(child, stored, parent.worker, new_input=changed, started_by_id=by)
    message = f"Its parent, the run {parent}, restarted it as the run {new}."
    audit.record(child.ledger, audit.ENGINE, "restarted", message)
    status.recompute(child, audit.ENGINE)


def reaffirm(call: Call, child_id: str, own: Saved | None) -> None:
    """The code still makes this call, whatever recoveries there have been since it began."""
    execution = call.execution
    if execution.dry or not execution.run.epoch:
        return
    if own:
        outdated = [own.pk] if own.epoch < execution.run.epoch else []
    else:
        rows = _started(execution.run).filter(
            value=json.dumps(child_id), epoch__lt=execution.run.epoch
        )
        outdated = execution.writer.unfenced(lambda: list(rows.values_list("pk", flat=True)))
    execution.renewed += [(Checkpoint, pk, {"epoch": execution.run.epoch}) for pk in outdated]


def use_up_if_written(call: Call, child_id: str) -> None:
    """An assumption that lasts until a child's call may be changed by the child's first write."""
    lasts = any(held.until == call.given_name for held in call.scope.held)
    if lasts and call.execution.writer.unfenced(lambda: family.has_written(child_id)):
        assume.use_up(call)


def _waiting() -> BlockerQuerySet:
    return Blocker.objects.caused_by(Cause.PARENT).in_state(Blocker.State.WAITING)


def waits_for_word(execution: Pass, child: Run) -> bool:
    """Whether this open child, or a run below it, waits for its parent."""
    if execution.children_waiting is None:
        subjects = _waiting().values_list("subject", flat=True).distinct()
        execution.children_waiting = execution.writer.unfenced(lambda: set(subjects))
    return str(child.lineage) in execution.children_waiting


def answer(call: Call, child: Run) -> None:
    """If the child waits for its parent's word: probe, and let it go on."""
    execution = call.execution
    if execution.is_resume and waits_for_word(execution, child):
        use_up_if_written(call, str(child.pk))
        assume.before_new_work(call.scope, force=True)
        execution.children_answered.append(str(child.lineage))


def release_answered(parent: Run, execution: Pass) -> None:
    """At the end of a pass, in the transaction that records what it has reaffirmed."""
    for some in chunks(execution.children_answered):
        waiting = _waiting().filter(subject__in=some)
        runs = Run.objects.filter(ledger__in=waiting.values("ledger")).order_by("created_at")
        for run_id in list(runs.values_list("pk", flat=True)):
            with locked(run_id) as run:
                waiting.of(run).release()
                status.wake(run, audit.ENGINE, f"The run {parent} still wants its work.")


def _started(run: Run) -> CheckpointQuerySet:
    return Checkpoint.objects.of(run).children()


def close_children_of(run: Run, items: Sequence[str], actor: audit.Actor, did: str) -> None:
    for children in children_of(run, items):
        status.close_children(run, actor, did, Q(pk__in=children.values("pk")))


def children_of(run: Run, items: Sequence[str]) -> Iterator[QuerySet[Run]]:
    """The open children of these items. One that was adopted belongs to its new place."""
    if run.family is None:
        return
    started = _started(run).in_scopes(items).values_list("value", "scope")
    adopted = Adoption.objects.of(run).current().filter(source=CHILD)
    places = {json.loads(value): scope for value, scope in started}
    places.update(adopted.order_by("pk").values_list("key", "scope"))
    inside = set(items)
    for some in chunks([child for child, scope in places.items() if scope in inside]):
        lineages = Run.objects.filter(pk__in=some).values("lineage")
        yield run.children.filter(turns.started_at(lineages), ended_at=None, rolling_back=False)
