"""One pass over a claimed run: call the workflow from the top, then park or end the run."""

import logging
from collections import defaultdict
from functools import partial
from typing import Any

from django.db import connection

from ledger.common.chunks import chunks
from ledger.common.redaction import hiding
from ledger.common.settings import conf
from ledger.common.text import counted
from ledger.errors import Refused
from ledger.models import Artifact, Blocker, Item
from ledger.models.item import LEFT_OUT
from runs.authoring import credential_store
from runs.authoring.effects import in_workflow
from runs.engine import lease, rollback
from runs.engine.call import Call
from runs.engine.calls import child_terms, children, continuing, scope_body, undoing
from runs.engine.calls.each import batches, waiting
from runs.engine.calls.effect.definitions import Definitions
from runs.engine.context import LiveContext
from runs.engine.interrupts import (
    Continued,
    DatabaseLost,
    Interrupt,
    LeaseLost,
    PassAborted,
    PassYielded,
    RunFailed,
    ScopeSuspended,
)
from runs.engine.passes import OWN_CODE, Pass, edition_mark
from runs.engine.rules import closing, orphans
from runs.engine.rules.surveys import Surveys
from runs.engine.scope import Scope
from runs.lifecycle import clean_up, status
from runs.lifecycle.locking import change_if_untouched
from runs.models import Run
from runs.models.causes import Cause
from runs.models.states import Ending, State
from runs.registry import catalog, inputs
from runs.serialization import digests, row_changes
from runs.serialization.codec import codec_of
from runs.system import disk, uploads
from runs.system.watchdog import watched
from runs.telemetry.hooks import observed_pass, pass_ended

log = logging.getLogger(__name__)


def execute(execution: Pass) -> Run | None:
    """Returns the run as the pass left it, unless the pass lost it."""
    credential_store.forget()
    with observed_pass(execution.run), execution.progress.listening():
        return _execute(execution)


def _execute(execution: Pass) -> Run | None:
    try:
        outcome = play(execution)
        if isinstance(outcome, LeaseLost | DatabaseLost):
            raise outcome
        run = _release(execution, outcome)
    except LeaseLost:
        log.info("Run %s was taken over or ended while this worker held it.", execution.run.id)
    except DatabaseLost as cause:
        if disk.Seen.full:
            lease.held_up.append(execution.run)
            return None
        log.warning("Run %s lost the database: %s", execution.run.id, cause)
        connection.close()
        watched(partial(lease.give_up, execution.run, f"Its worker lost the database ({cause})."))
    else:
        waiting.remember(execution.waits_seen)
        pass_ended(run)
        if run.tell_parent:
            watched(partial(children.tell_parent, run))
        return run
    return None


@hiding()
def play(execution: Pass) -> str | Interrupt:
    """The stored result, or what stopped the workflow."""
    scheme = digests.find(execution.run.digest_key) or digests.newest()
    with digests.using(scheme), row_changes.for_a_pass():
        return _play(execution)


def _play(execution: Pass) -> str | Interrupt:
    try:
        if execution.is_resume:
            execution.writer.unfenced(
                lambda: execution.journal.load(execution.run, whole=execution.dry)
            )
        execution.surveys = Surveys(execution, play)
        root = Scope(execution, writes=execution.journal.writes.records)
        root.finished = execution.dry and bool(execution.run.result)
        execution.had_orphans = root.prior is not None and root.prior.cause == Cause.UNREACHED
        execution.visited.add("")
        if not (execution.dry or scope_body.may_enter(root.prior)):
            return ScopeSuspended(root, root.prior)
        if execution.isolated:
            execution.entering(OWN_CODE, conf.workflow_code_seconds)
        result = scope_body.enter(root, lambda: _call_workflow(root))
        continuing.give_way_to_a_cancel(root)
        cancelled = execution.run.cancel_note and not execution.next_input
        if execution.is_resume and not (execution.dry or execution.run.rolling_back or cancelled):
            _check_closing(root)
    except Interrupt as pause:
        # A later request to hand the run back must not hide the run's own blocker.
        blocked = (
            isinstance(pause, ScopeSuspended)
            and pause.blocker
            and isinstance(execution.halted, PassYielded)
        )
        return pause if blocked or not execution.halted else execution.halted
    return execution.halted or result


def _call_workflow(root: Scope) -> str:
    execution, run = root.execution, root.execution.run
    try:
        if digests.current().key_id != run.digest_key:
            digests.require(run.digest_key)
        uploads.fetch(run.input, execution.writer.unfenced)
        if run.rolling_back:
            catalog.load()
            return rollback.roll_back(root, Definitions(run, play))
        execution.workflow = workflow = catalog.find(run.workflow)
        given = inputs.load(workflow, run.input)
    except Refused as error:
        raise Call(root, "", run.workflow, "").stop(Cause.ERROR, str(error)) from None
    unchanged = run.edition == edition_mark(workflow, run.fence - 1)
    undisturbed = not (run.epoch or run.interventions or execution.dry)
    execution.met_no_change = not execution.is_resume or (unchanged and undisturbed)
    if execution.is_resume and not (execution.dry or run.cancel_note):
        children.check_none_rolled_back(root)
        closing.check_shared_writes(root)
    token = in_workflow.set(workflow.fn)
    try:
        result = workflow.fn(LiveContext(root), **given)
        # A bare `except` cannot call the next turn off.
        return "null" if execution.next_input else codec_of(workflow.fn).dumps(result)
    except Continued:
        return "null"
    finally:
        in_workflow.reset(token)


def _check_closing(root: Scope) -> None:
    """The workflow has returned, and some of the run's work was done in earlier passes."""
    execution = root.execution
    children.check_none_rolled_back(root)
    closing.check_shared_writes(root)
    closing.check_finished_work(root)
    orphans.check_end(root)
    if execution.held_back:
        execution.writer.commit(*execution.held_back)
    closing.check_nothing_dropped(root)


def _release(execution: Pass, outcome: str | Interrupt) -> Run:
    """A run that finishes in its first pass, with nobody looking in, ends in one statement."""
    conclude = partial(_conclude, execution=execution, outcome=outcome)
    if isinstance(outcome, str) and not (execution.is_resume or execution.next_input):
        ended = execution.writer.unfenced(lambda: change_if_untouched(execution.run, conclude))
        if ended:
            return ended
    return execution.writer.locked(conclude)


def _conclude(run: Run, execution: Pass, outcome: str | Interrupt) -> Run:
    run.crashes, run.suspect = 0, {}
    run.progress = execution.progress.latest or run.progress
    run.disturbed = run.disturbed or execution.disturbed
    if execution.workflow and execution.met_no_change:
        run.edition = edition_mark(execution.workflow, run.fence)
    if execution.is_resume and execution.report.counts:
        execution.report.save(run)
    _renew(execution)
    child_terms.release_answered(run, execution)
    run.tell_parent = run.tell_parent or execution.waits_for_parent
    run.unwinding = bool(execution.journal.handled.unfinished) and not run.rolling_back
    continues = isinstance(outcome, str) and execution.next_input is not None
    cancelled = run.cancel_note and not (run.rolling_back or continues)
    if cancelled and isinstance(outcome, RunFailed | str):
        summary = _cancelled(run, outcome)
        status.end(run, State.FAILED_CLOSED, run.worker, summary, ending=Ending.CANCELLED)
    elif isinstance(outcome, RunFailed):
        status.end(run, State.FAILED_CLOSED, run.worker, f"The workflow stopped it: {outcome}")
    elif isinstance(outcome, ScopeSuspended):
        _park(run, execution, outcome)
    elif isinstance(outcome, Interrupt):
        assert isinstance(outcome, PassAborted)
        status.park(run, run.worker, again=str(outcome))
    elif run.rolling_back:
        status.end(run, State.FAILED_CLOSED, run.worker, outcome, ending=Ending.ROLLED_BACK)
    else:
        batches.retire_unfinished(run, execution)
        children.close_abandoned(run)
        _finish(run, outcome, continuing.hand_over(run, execution) if continues else None)
    return run


def _cancelled(run: Run, outcome: RunFailed | str) -> str:
    """The sentence that a cancelled run ends with."""
    effects, said = undoing.effects_of(run), [run.cancel_note]
    if isinstance(outcome, RunFailed) and str(outcome) != run.cancel_note:
        said.append(f"The workflow stopped it: {outcome}")
    if undone := undoing.count_undone(effects):
        said.append(f"{counted(undone, 'write')} undone.")
    return " ".join([*said, clean_up.what_stands(run)])


def _park(run: Run, execution: Pass, stop: ScopeSuspended) -> None:
    if not scope_body.is_unchanged(stop.scope, stop.blocker):
        scope_body.keep_blocker(run, "", stop.blocker)
    # A blocker that the pass did not reach is dormant: its timer would requeue the run for ever.
    for dormant in (True, False):
        flipped = [
            row.scope
            for row in execution.journal.blockers.values()
            if row.dormant != dormant and (row.scope not in execution.visited) == dormant
        ]
        for some in chunks(flipped):
            Blocker.objects.of(run).in_scopes(some).update(dormant=dormant)
    woken = run.wakes != execution.run.wakes
    status.park(run, run.worker, again="Something arrived meanwhile." if woken else "")


def _finish(run: Run, result: str, successor: Run | None) -> None:
    if run.epoch:
        outdated = Item.objects.of(run).filter(batch=LEFT_OUT, epoch__lt=run.epoch)
        batches.retire(run, list(outdated.values_list("path", flat=True)))
    run.result = result
    if run.has_gaps:
        state, summary = State.PARTIAL_COMPLETE, "Finished, apart from what an operator skipped."
    elif run.disturbed:
        state, summary = State.RECOVERED, "Finished, after recovering from an interruption."
    else:
        state, summary = State.COMPLETED, "Finished."
    if successor:
        summary += f" It continues as the run {successor}."
    status.end(run, state, run.worker, summary)


def _renew(execution: Pass) -> None:
    alike: defaultdict[tuple[Any, ...], list[int]] = defaultdict(list)
    for model, pk, changes in execution.renewed:
        alike[model, *changes.items()].append(pk)
    for (model, *pairs), ids in alike.items():
        for some in chunks(ids):
            rows: Any = (
                Artifact.objects.current() if model is Artifact else model.objects
            ).with_ids(some)
            rows.update(**dict(pairs))
            if dict(pairs).get("stale") is False:
                fresh = Artifact.objects.of(execution.run).filter(stale=True)
                current = fresh.current()
                current.at_paths(rows.values("path")).update(stale=False)
