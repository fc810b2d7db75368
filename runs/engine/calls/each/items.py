"""Enters the items of a batch, one at a time or on several threads."""

import contextvars
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from django.db import connections

from ledger import paths
from ledger.common.text import clean, counted
from ledger.models import Batch, Blocker, Item
from ledger.models.item import LEFT_OUT
from runs.authoring.errors import WorkflowMistake
from runs.authoring.results import Results
from runs.engine.call import Call
from runs.engine.calls import assume, escapes, scope_body
from runs.engine.calls.each import batches, waiting, winding_down
from runs.engine.calls.each.breaker import Breaker
from runs.engine.calls.each.entries import Entry, KeyOf, entries_of, realign
from runs.engine.calls.each.outer_state import Snapshot
from runs.engine.interrupts import ItemGaveUp, PassYielded, RunFailed, ScopeSuspended
from runs.engine.journal import SavedItem
from runs.engine.passes import DryPass, Pass
from runs.engine.rules import closing
from runs.engine.rules.findings import Unrecorded
from runs.engine.scope import Scope
from runs.engine.standing_writes import Record, by_item
from runs.engine.statements import Row
from runs.models.causes import Cause
from runs.serialization.codec import Codec
from runs.system import connection_pool

MAX_PARALLEL = 128
WATCHED_OBJECTS, WATCHED_PER_ITEM = 2000, 100
"""A batch that can reach more than this counts as having changed something."""
Enter = Callable[[Entry, Pass], tuple[Scope, Callable[[], str]]]
"""Gives an item's scope, and the function that runs it and returns its stored result."""


def run_each(
    call: Call,
    items: Iterable[Any],
    body: Callable[[Scope, Any], Any],
    codec_for: Callable[[Any], Codec],
    keys: tuple[KeyOf | None, KeyOf | None],
    parallel: int,
    max_failures: int | None,
    *,
    branches: bool = False,
) -> Results[Any]:
    execution, epoch = call.execution, call.execution.run.epoch
    if not isinstance(parallel, int) or not 1 <= parallel <= MAX_PARALLEL:
        raise WorkflowMistake(f"parallel is a whole number from 1 to {MAX_PARALLEL}.")
    if len(call.scope.chain) > paths.MAX_DEPTH:
        raise WorkflowMistake(f"Batches nest at most {paths.MAX_DEPTH} deep.")
    entries = entries_of(call, items, *keys)
    for entry in entries if branches else ():
        entry.is_branch = True
    writes = by_item(call.scope.ahead.pop(call.path, ()), call.path)

    def enter(entry: Entry, by: Pass) -> tuple[Scope, Callable[[], str]]:
        scope = _scope_of(call, by, entry, writes.get(entry.path, []))
        return scope, lambda: codec_for(entry.item).dumps(body(scope, entry.item))

    if call.scope.history or winding_down.is_due(call, entries):
        realign(call.path, entries, execution.journal.items.pop(call.path), writes)
        if call.scope.history and not winding_down.record_of(call):
            call.scope.ahead[call.path] = [each for group in writes.values() for each in group]
            return _recall(call, entries, enter, codec_for)
        raise _wind_down(call, entries, enter, writes)
    batches.reconcile(call, entries, writes)
    if isinstance(execution, DryPass):
        _replay(call, execution, entries, enter)
        return batches.results_of(call, entries, codec_for)
    todo = [e for e in entries if not (e.saved and e.saved.is_finished(epoch))]
    if done := len(entries) - len(todo):
        execution.report.note("reused", f"{call}: {counted(done, 'finished item')}", count=done)
        execution.unentered.add(call.path)
    # What the scope had stopped at lies behind it, unless that is an assumption's check.
    if todo and not any(held.call.prior for held in call.scope.held):
        call.scope.moved_on()
    threads = 1 if execution.isolated else min(parallel, len(todo))
    breaker = Breaker(call, max_failures, (entry.path for entry in todo))
    replays = _is_replayed(call)
    with _watching(call, entries if replays else todo, replays=replays):
        queue: Iterable[Entry] = _between_replays(call, entries, enter) if replays else todo
        queue = list(queue) if threads > 1 else queue
        _work_through(call, queue, lambda entry: _run_item(call, entry, enter, breaker), threads)
    if winding_down.record_of(call):
        call.scope.raise_if_stopped()
        states = (entry.saved.state for entry in entries if entry.saved)
        winding_down.release_items(call, any_entered=any(s in Item.UNFINISHED for s in states))
        raise winding_down.finish(call, writes, any_unfinished=False)
    breaker.trip_if_due()
    if not all(entry.saved and entry.saved.is_finished(epoch) for entry in todo):
        call.scope.raise_if_stopped()
        raise call.scope.stop(None)
    return batches.results_of(call, entries, codec_for)


def _is_replayed(call: Call) -> bool:
    """Whether its items have changed values that the code around them can see."""
    batch = call.execution.journal.batches.get(call.path)
    return bool(batch and batch.replays)


def _wind_down(
    call: Call, entries: list[Entry], enter: Enter, writes: dict[str, list[Record]]
) -> BaseException:
    scope, record = call.scope, winding_down.record_of(call)
    left = [each for each in entries if each.saved and each.saved.state in Item.UNFINISHED]
    is_over = bool(record and record.get("finished"))
    if not (is_over or call.execution.dry):
        winding_down.release_items(call, any_entered=False)
    _look_back(call, entries if is_over or call.execution.dry else _but(entries, left), enter)
    if not is_over:
        scope.require_live_pass()
        if record is None:
            winding_down.note_cancel(call)
        begun, breaker = winding_down.under_way(call, entries), Breaker(call, None, ())
        scope.moved_on()
        scope.halting = winding_down.why(call)
        try:
            for entry in begun:
                scope.raise_if_stopped()
                _run_item(call, entry, enter, breaker)
        finally:
            scope.halting = ""
        if any(each.saved and each.saved.state in Item.UNFINISHED for each in begun):
            return scope.stop(None)
    return winding_down.finish(call, writes, any_unfinished=bool(left))


def _but(entries: list[Entry], others: list[Entry]) -> list[Entry]:
    skipped = {each.path for each in others}
    return [each for each in entries if each.path not in skipped]


def _recall(
    call: Call, entries: list[Entry], enter: Enter, codec_for: Callable[[Any], Codec]
) -> Results[Any]:
    """A batch of a saga that was undone gives the results that it gave then."""
    _look_back(call, entries, enter)
    if not all(each.saved and each.saved.state in Item.FINISHED for each in entries):
        raise call.scope.stop(None)
    return batches.results_of(call, entries, codec_for)


def _look_back(call: Call, entries: list[Entry], enter: Enter) -> None:
    """Replay items that will do no more, for what they changed in the code around them and for
    the effects that they define. Nothing that they lack is a finding."""
    execution = call.execution
    if not (execution.dry or _is_replayed(call)):
        return
    dry = execution if isinstance(execution, DryPass) else execution.surveys.of_items()
    dry.entered.add(call.path)
    noted = len(dry.unrecorded), len(dry.would_stop)
    for entry in entries:
        if entry.saved and entry.saved.reason != winding_down.NOT_BEGUN:
            scope, body = enter(entry, dry)
            scope.guessing = True
            dry.entered.add(entry.path)
            _replay_item(dry, scope, body)
    del dry.unrecorded[noted[0] :], dry.would_stop[noted[1] :]


def _scope_of(call: Call, execution: Pass, entry: Entry, writes: list[Record]) -> Scope:
    scope, saved = Scope(execution, call.scope, entry.path, entry.key, writes), entry.saved
    assert saved is not None
    scope.added_later, scope.after_restore = saved.added_later, saved.after_restore
    scope.was_finished = saved.state in Item.FINISHED
    if entry.by_position or entry.is_branch:
        scope.named_key = call.scope.named_key
    return scope


def _finished(saved: SavedItem, scope: Scope, result: str) -> SavedItem:
    if scope.skip_reason is None:
        state, reason = Item.State.COMPLETED.value, ""
    else:
        state, reason, result = Item.State.SKIPPED.value, scope.skip_reason, ""
        scope.execution.journal.writes.excused.add(scope.path)
    return saved._replace(
        state=state, reason=reason, result=result, epoch=scope.execution.run.epoch
    )


def _replay(call: Call, execution: DryPass, entries: list[Entry], enter: Enter) -> None:
    """Enter every item, finished or not. A finished one keeps its recorded result."""
    execution.entered.add(call.path)
    stopped = []
    for entry in entries:
        assert entry.saved is not None
        scope, result = _replay_entry(call, execution, entry, enter)
        if entry.saved.is_finished(execution.run.epoch):
            continue
        if result is None:
            stopped.append(scope)
        else:
            entry.saved = _finished(entry.saved, scope, result)
            call.scope.guessing = call.scope.guessing or scope.guessing
    if stopped and not (all(each.added_later for each in stopped) and call.scope.writes_ahead()):
        raise call.scope.stop(None)
    # Past items that a recovery brought in, to see whether the code still makes later writes.
    call.scope.guessing = call.scope.guessing or bool(stopped)


def _replay_entry(
    call: Call, execution: DryPass, entry: Entry, enter: Enter
) -> tuple[Scope, str | None]:
    assert entry.saved is not None
    (scope, body), was_finished = (
        enter(entry, execution),
        entry.saved.is_finished(execution.run.epoch),
    )
    scope.finished = not entry.saved.skipped_by and (was_finished or call.scope.finished)
    if scope.finished and was_finished and execution.holds_lease:
        execution.writer.keeps_steps_of.add(entry.path)
    execution.entered.add(entry.path)
    return scope, _replay_item(execution, scope, body)


def _between_replays(call: Call, entries: list[Entry], enter: Enter) -> Iterator[Entry]:
    """The unfinished items. Those that this pass will not enter are replayed in their places."""
    execution, dry = call.execution, call.execution.surveys.of_items()

    def check() -> None:
        """A replay that got only part of the way has made only part of its changes."""
        if closing.lacking_in(dry):
            closing.check_finished_work(call.scope.chain[0])
        dry.unrecorded.clear()

    for entry in entries:
        assert entry.saved is not None
        finished = entry.saved.is_finished(execution.run.epoch)
        if not finished and scope_body.may_enter(execution.journal.blockers.get(entry.path)):
            check()
        elif not entry.saved.skipped_by:
            _replay_entry(call, dry, entry, enter)
        if not finished:
            yield entry
    check()


@contextmanager
def _watching(call: Call, entries: list[Entry], *, replays: bool) -> Iterator[None]:
    """Mark the batch for replay first, in case of a crash, and unmark it if nothing changed."""

    def mark(value: bool) -> None:
        batch = Batch.objects.of(call.execution.run).at_path(call.path)
        call.execution.writer.locked(lambda _: batch.update(replays=value))

    workflow = call.execution.workflow
    roots = [call.target, *(entry.item for entry in entries)] if entries else []
    state = Snapshot(
        roots, workflow and workflow.fn, WATCHED_OBJECTS + WATCHED_PER_ITEM * len(entries)
    )
    if state.can_change and not replays:
        mark(True)
    try:
        yield
    except PassYielded:
        if state.can_change and not replays and not state.may_have_changed():
            mark(False)
        raise
    if (state.can_change or replays) and not state.may_have_changed():
        mark(False)


def _replay_item(execution: DryPass, scope: Scope, body: Callable[[], str]) -> str | None:
    try:
        return scope_body.enter(scope, body)
    except ItemGaveUp as gave_up:
        if not scope.finished or scope.is_excused:
            return None
        at = _last_call(scope)
        blocker: Blocker | None = at.blocker(Cause.ERROR, f"It would now fail: {gave_up}")
    except RunFailed as close:
        if not (scope.finished or scope.is_excused):
            raise
        execution.halted = None
        at = _last_call(scope)
        blocker = at.blocker(Cause.ERROR, f"It would end the run: {close}")
    except ScopeSuspended as stop:
        if stop.scope is not scope:
            raise
        blocker = stop.blocker
    last = _last_call(scope)
    noted = bool(execution.unrecorded) and execution.unrecorded[-1].call is last
    if scope.finished and not noted and (blocker or last.kind != "batch"):
        execution.unrecorded.append(Unrecorded(last, blocker=blocker))
    elif not scope.is_excused:
        execution.would_stop.append((scope, blocker))
    return None


def _last_call(scope: Scope) -> Call:
    return scope.last_call or Call(scope, escapes.own_path(scope), "The item", "")


def _work_through(
    call: Call, todo: Iterable[Entry], work: Callable[[Entry], None], threads: int
) -> None:
    queue, errors, writer = iter(todo), list[BaseException](), call.execution.writer

    around = connection_pool.borrower()

    def drain(between_items: Callable[[], None] = lambda: None) -> None:
        for entry in queue:
            call.scope.raise_if_stopped()
            if winding_down.record_of(call):
                return
            work(entry)
            between_items()

    def drain_on_thread() -> None:
        try:
            with connection_pool.sharing(call.execution, len(call.scope.chain), around):
                drain(connection_pool.give_back)
        except BaseException as error:
            errors.append(error)
        finally:
            connections.close_all()
            if serving:
                writer.leave()

    if threads <= 1:
        drain()
        return
    serving = writer.on_own_thread
    workers = [
        threading.Thread(target=contextvars.copy_context().run, args=[drain_on_thread], daemon=True)
        for _ in range(threads)
    ]
    for thread in workers:
        thread.start()
    if serving:
        writer.serve(threads)
    for thread in workers:
        thread.join()
    if errors:
        raise call.execution.halted or errors[0]


def _run_item(call: Call, entry: Entry, enter: Enter, breaker: Breaker) -> None:
    execution, before = call.execution, entry.saved
    assert before is not None
    if blocker := execution.journal.blockers.get(entry.path):
        execution.visited.add(entry.path)
        if not scope_body.may_enter(blocker):
            return
        if not _is_replayed(call) and waiting.still_waits(call, entry, blocker):
            execution.unentered.add(call.path)
            return
    if not breaker.admits(entry.path):
        return
    scope, body = enter(entry, execution)
    try:
        result = scope_body.enter(scope, body)
    except ItemGaveUp as gave_up:
        scope.skip_reason = winding_down.reason_for(gave_up.error)
        rows = _change(call.path, entry, _finished(before, scope, ""))
        winding_down.note_item(call, entry, gave_up.error, rows)
        return
    except ScopeSuspended as stop:
        if stop.scope is not scope:
            raise
        breaker.note(entry.path, stop.blocker)
        waiting.note(call, entry, scope, stop.blocker)
        _stopped(call, entry, scope, stop.blocker)
        return
    breaker.note(entry.path, None)
    finished = _finished(before, scope, result)
    if scope.has_orphans and scope.skip_reason is None:
        _stopped(call, entry, scope, None)
        execution.held_back += _change(call.path, entry, finished)
        return
    execution.reached("before_checkpoint", entry.path)
    rows = _change(call.path, entry, finished)
    if scope.standing_blocker:
        execution.writer.locked(lambda run: scope_body.keep_blocker(run, entry.path, None), *rows)
    else:
        execution.writer.commit_soon(*rows)
    execution.progressed = True
    execution.reached("after_checkpoint", entry.path)
    execution.before_new_work()


def _stopped(call: Call, entry: Entry, scope: Scope, blocker: Blocker | None) -> None:
    execution, before = call.execution, entry.saved
    assert before is not None
    failed = blocker is not None and blocker.state == Blocker.State.FAILED
    state = Item.State.FAILED if failed else Item.State.PENDING
    if before.state == state and scope_body.is_unchanged(scope, blocker):
        return
    reason = blocker.message if blocker and failed else ""
    rows = _change(call.path, entry, before._replace(state=state.value, reason=reason))
    execution.writer.locked(lambda run: scope_body.keep_blocker(run, entry.path, blocker), *rows)
    execution.visited.add(entry.path)
    execution.progressed = True


def _change(batch: str, entry: Entry, after: SavedItem) -> list[Row]:
    before, entry.saved = entry.saved, after
    tally: dict[str, Any] = {"path": batch, after.state: 1}
    if before and before.state in Item.COUNTED:
        tally[before.state] = tally.get(before.state, 0) - 1
    return [batches.item_row(batch, entry), ("tally", tally)]


def leave_out(scope: Scope, key: str, reason: str) -> None:
    """`run.skip`. Inside an item, its own key marks that item as skipped."""
    execution, reason = scope.execution, clean(reason)
    if scope.parent and clean(key) == scope.key:
        scope.skip_reason = reason
        return
    known = execution.journal.items[LEFT_OUT]
    name = f"~skip {key}"
    number = scope.numbers[name] = scope.numbers.get(name, 0) + 1
    path = paths.of_item(f"{scope.path}/~skip{number}", key)
    before = known.get(path)
    if execution.dry or (
        before and before.state == Item.State.SKIPPED and before.epoch >= execution.run.epoch
    ):
        return
    assume.before_new_work(scope)
    if LEFT_OUT not in execution.journal.batches:
        found = {"ledger_id": execution.run.ledger_id, "path": LEFT_OUT}
        execution.journal.batches[LEFT_OUT], _ = execution.writer.locked(
            lambda _: Batch.objects.get_or_create(**found, defaults={"name": "Left out"})
        )
    after = SavedItem(
        clean(key), Item.State.SKIPPED.value, reason=reason, epoch=execution.run.epoch
    )
    execution.writer.commit(*_change(LEFT_OUT, Entry(None, after.key, path, "", before), after))
    known[path] = after
