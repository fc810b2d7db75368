"""Undoes writes newest first, for a rollback, a saga or `run.undo`.

Each undo is an ordinary effect, so a crash, a lost reply or a refusal is handled as for any other.
Its path follows from the write's key, so that whoever comes to it next finds the same undo.
"""

import json
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from operator import itemgetter
from typing import Any, NamedTuple

from ledger import audit, paths
from ledger.common import clock
from ledger.common.chunks import chunks
from ledger.common.text import NAMED, clean, counted, listing
from ledger.models import Adoption, Blocker, Checkpoint, Effect, OnceName, Waiver
from ledger.models.adoption import CHILD
from ledger.models.effect import EffectQuerySet
from runs.authoring.effects import EffectDefinition
from runs.engine import reliance
from runs.engine.call import Call
from runs.engine.calls.effect import sharing, unknown
from runs.engine.calls.effect.definitions import Definitions, DefinitionsInPass
from runs.engine.calls.effect.flow import run_effect
from runs.engine.calls.effect.write import Write, arguments_of
from runs.engine.scope import Scope
from runs.lifecycle import family, leftovers, once_names, status, turns
from runs.lifecycle.locking import locked
from runs.models import Run
from runs.models.causes import Cause
from runs.models.states import Ending, State


class Writes(NamedTuple):
    """What some calls have written."""

    effects: list[EffectQuerySet]
    children: dict[str, int]
    """By the id of a child, when it was started."""

    def newest_first(self) -> list[int | str]:
        """The ids of the writes that can be undone, and of the children."""
        found: dict[int | str, int] = {}
        found.update(self.children.items())
        for rows in self.effects:
            found.update(rows.standing().filter(can_undo=True).values_list("pk", "seq"))
        return [each for each, _ in sorted(found.items(), key=itemgetter(1), reverse=True)]

    def in_doubt(self) -> list[Effect]:
        return [each for rows in self.effects for each in rows.standing().open().order_by("-seq")]


def writes_of(run: Run) -> Writes:
    started = Checkpoint.objects.of(run).children().values_list("value", "seq")
    return Writes([Effect.objects.of(run)], {json.loads(child): seq for child, seq in started})


def _writes_at(scope: Scope, calls: Mapping[str, str], moved: Collection[Adoption]) -> Writes:
    """Of these calls of one scope, and of the items inside them. A write that has `moved` counts
    where its call is now."""
    run = scope.execution.run
    own = [path for path, kind in calls.items() if kind in ("effect", Checkpoint.Kind.CHILD)]
    batches = [paths.within(f"{path}[", "path") for path, kind in calls.items() if kind == "batch"]
    effects, started = Effect.objects.of(run), Checkpoint.objects.of(run).current().children()
    found = [effects.filter(item_key=scope.key).at_paths(some) for some in chunks(own)]
    found += [effects.filter(inside) for inside in batches]
    children: dict[str, int] = {}
    if run.family:
        for rows in (*map(started.at_paths, chunks(own)), *map(started.filter, batches)):
            children.update((json.loads(v), seq) for v, seq in rows.values_list("value", "seq"))
    adopted = {row.key: row for row in sorted(moved, key=_pk)}
    here = {
        key: row for key, row in adopted.items() if paths.call_in(scope.path, row.path) in calls
    }
    if adopted:
        taken = Adoption.objects.of(run).current().exclude(by="")
        stay = {row.key for row in _adopted(scope)}.difference(adopted)
        found = [rows.exclude(key__in=taken.exclude(key__in=stay).values("key")) for rows in found]
        found += [effects.with_keys(some) for some in chunks(list(here))]
        children = {key: seq for key, seq in children.items() if key not in adopted}
        children.update((key, row.seq) for key, row in here.items() if row.source == CHILD)
    return Writes(found, children)


def _adopted(scope: Scope) -> list[Adoption]:
    return [row for row in scope.execution.journal.adoptions.values() if row.by]


def _moved(scope: Scope, calls: Mapping[str, str]) -> list[Adoption]:
    """A write goes to the call that a person has adopted it for. One with a `once` name can answer
    several calls, and belongs to the first that the code still makes."""
    execution, ledger_id = scope.execution, scope.execution.run.ledger_id
    if execution.met_no_change:
        return []
    shared = Adoption.objects.of(ledger_id).current().shared().filter(made_in=ledger_id)
    rows = execution.writer.unfenced(
        lambda: list(shared.filter(paths.within(scope.path)).defer("result"))
    )
    here = [row for row in rows if paths.call_in(scope.path, row.path) in calls]
    return [
        row
        for row in (*_adopted(scope), *here)
        if not (row.once and row.made_in == ledger_id) or sharing.has_moved_to(execution, row)
    ]


def _pk(row: Adoption) -> int:
    return row.pk


@contextmanager
def _undoing(scope: Scope) -> Iterator[None]:
    scope.undoing = True
    try:
        yield
    finally:
        scope.undoing = False


def settle(scope: Scope, calls: Mapping[str, str]) -> None:
    """Stop until it is known whether the writes of these calls happened."""
    read, code = scope.execution.writer.unfenced, DefinitionsInPass(scope)
    for effect in read(lambda: _writes_at(scope, calls, _adopted(scope)).in_doubt()):
        _settle(scope, effect, code)


def undo_calls(scope: Scope, calls: Mapping[str, str]) -> str:
    """Returns what was undone and what stays, in words."""
    read = scope.execution.writer.unfenced
    writes = read(partial(_writes_at, scope, calls, _moved(scope, calls)))
    with _undoing(scope):
        undo(scope, writes, DefinitionsInPass(scope))

    def describe() -> str:
        runs = [turn for child in writes.children for turn in turns.every(family.latest(child))]
        below = [each for run in runs for each in effects_of(run)]
        every = [*writes.effects, *below]
        undone = count_undone(rows.current() for rows in every)  # Not those of an earlier try.
        # "Nothing is left" would be read as said of the whole run.
        left = what_is_left(every, if_none="")
        return f"{undone_in_words(undone).capitalize()}. {left}".strip()

    return read(describe)


def undo(scope: Scope, writes: Writes, code: Definitions) -> None:
    execution, read = scope.execution, scope.execution.writer.unfenced
    for doubtful in read(writes.in_doubt):
        _settle(scope, doubtful, code)
    for some in chunks(read(writes.newest_first)):
        found = read(partial(_read, execution.run, some))
        execution.journal.effects.update(found.begun)
        for each in some:
            if isinstance(each, str):
                _undo_child(scope, each)
            elif (effect := found.writes.get(each)) and effect.key not in found.left:
                _undo(scope, effect, code, named=effect.key in found.named)


def effects_of(run: Run) -> list[EffectQuerySet]:
    """Of a run, and of all the runs below it."""
    return [Effect.objects.of_any(some) for some in family.ledger_chunks(run)]


def count_undone(effects: Iterable[EffectQuerySet]) -> int:
    return sum(rows.undone().count() for rows in effects)


def undone_in_words(count: int) -> str:
    return f"{counted(count, 'write')} undone" if count else "no write was undone"


def what_is_left(
    effects: Iterable[EffectQuerySet], if_none: str = "Nothing is left in place."
) -> str:
    left = [rows.standing() for rows in effects]
    in_place = _named(rows.happened() for rows in left)
    in_doubt = _named(rows.open() for rows in left)
    return leftovers.in_words(in_place, in_doubt) or if_none


def _named(effects: Iterable[EffectQuerySet]) -> str:
    count, first = 0, list[Effect]()
    for rows in effects:
        count += rows.count()
        first += rows.order_by("ledger", "-seq")[: NAMED - len(first)]
    return leftovers.named(first, count)


class _Found(NamedTuple):
    writes: dict[int, Effect]
    named: set[str]
    """The keys of those that have a `once` name."""
    left: set[str]
    """The keys of those that a person has left in place."""
    begun: dict[str, Effect]
    """By path, the undos that were tried. They may be those of an item that no pass enters."""


def _read(run: Run, some: Sequence[int | str]) -> _Found:
    ids = [each for each in some if isinstance(each, int)]
    writes = {each.pk: each for each in Effect.objects.of(run).standing().with_ids(ids)}
    keys = [each.key for each in writes.values()]
    left = Checkpoint.objects.of(run).current().at_paths([f"~undo/{key}/~left" for key in keys])
    begun = Effect.objects.of(run).current().at_paths([f"~undo/{key}" for key in keys])
    return _Found(
        writes,
        set(OnceName.objects.with_keys(keys).values_list("key", flat=True)),
        {path.split("/")[1] for path in left.values_list("path", flat=True)},
        {each.path: each for each in begun},
    )


def _undo_child(scope: Scope, first_id: str) -> None:
    """A child undoes its own writes, as it has their code, keys and approvals."""
    read = scope.execution.writer.unfenced
    every = read(lambda: turns.every(family.latest(first_id)))
    # If any turn is undone, so are the first and the last, by which the child is made anew.
    is_undone = len(every) > 1 and read(
        lambda: any(e.rolling_back or _needs_rollback(e, by_saga=scope.undoing) for e in every)
    )
    for turn in every:
        _undo_run(scope, turn, anyway=is_undone and (turn is every[0] or turn.turn == 1))


def _undo_run(scope: Scope, child: Run, *, anyway: bool) -> None:
    execution, read = scope.execution, scope.execution.writer.unfenced
    call = Call(scope, f"~undo/{child.id}/~asked", f"Roll back {child}", Checkpoint.Kind.STEP, ())
    if not read(Checkpoint.objects.of(execution.run).current().at_path(call.path).exists):
        if not (anyway or read(lambda: _needs_rollback(child, by_saga=scope.undoing))):
            return

        def begin(run: Run) -> None:
            with locked(child.pk) as theirs:
                does = "undoes its work" if scope.undoing else "is being rolled back"
                message = f"Its parent, the run {run}, {does}."
                if not (theirs.ended_at or theirs.rolling_back):
                    status.end(
                        theirs, State.FAILED_CLOSED, audit.ENGINE, message, ending=Ending.BY_PARENT
                    )
                audit.record(theirs.ledger, audit.ENGINE, "rollback", message)
                theirs.undone_by_saga = scope.undoing or run.undone_by_saga
                status.begin_rollback(theirs, audit.ENGINE)
                status.wake(theirs, audit.ENGINE, message)

        execution.writer.locked(begin, call.checkpoint("null"))
        call.recorded()
    elif child.ended_at:
        return
    message = f"It waits for the rollback of its child, the run {child}."
    raise call.stop(Cause.CHILD, message, Blocker.State.WAITING, detail={"child": str(child.id)})


def _needs_rollback(child: Run, *, by_saga: bool) -> bool:
    if family.has_writes(child, can_undo=True) or family.shares_writes(child):
        return True
    return by_saga and not family.is_settled(child)


def _definition(call: Call, effect: Effect, code: Definitions) -> EffectDefinition[..., Any]:
    if found := code.of(effect):
        return found
    message = f"The code of {effect.label} ({effect.source}) is not loaded in this worker."
    raise call.stop(Cause.ERROR, message, refused=True, detail={"undoing": effect.key})


def _settle(scope: Scope, effect: Effect, code: Definitions) -> None:
    call = Call(scope, effect.path, str(effect), "effect")
    call.digest = effect.digest
    doubt = unknown.look_up(call, _definition(call, effect, code), effect, None)
    if doubt.effect.is_open:
        stop = doubt.stop()
        if stop.blocker:
            stop.blocker.detail["to_undo"] = True
        raise stop


def _undo(scope: Scope, effect: Effect, code: Definitions, *, named: bool) -> None:
    execution = scope.execution
    what = effect.name if scope.key and effect.item_key == scope.key else effect
    call = Call(scope, f"~undo/{effect.key}", f"Undo {what}", "effect", ())
    if by := call.supplied_by:
        _leave_in_place(call, effect, by)
        return
    if named and call.path not in execution.journal.effects:
        _check_nobody_relies(call, effect)
    compensation = _definition(call, effect, code).compensation
    if compensation is None:
        message = f"{effect.label} no longer has an undo in the code."
        raise call.stop(Cause.ERROR, message, refused=True, detail={"undoing": effect.key})
    run_effect(Write(call, compensation, *arguments_of(effect), undoes=effect))


def _leave_in_place(call: Call, effect: Effect, by: str) -> None:
    """A person has given up on the undo. A run that goes on after that has a gap."""
    left = Call(
        call.scope, f"{call.path}/~left", f"Leave {effect} in place", Checkpoint.Kind.STEP, ()
    )

    def note(run: Run) -> None:
        if not run.rolling_back:
            gap = {"path": call.path, "text": clean(f"The undo of {effect}"), "at": clock.now()}
            Waiver.objects.create(ledger=run.ledger, kind=Waiver.Kind.GAP, by=by, **gap)
            run.has_gaps = True
            run.save_changes()

    call.execution.writer.locked(note, left.checkpoint("null", by))
    left.recorded()


def _check_nobody_relies(call: Call, effect: Effect) -> None:
    execution = call.execution
    if execution.journal.is_waived(Waiver.Kind.UNDO, call.path, effect.key):
        return

    def read(run: Run) -> list[Adoption]:
        once_names.lock_name_of(effect.key)
        return reliance.on(effect.key)

    relying, mine = execution.writer.locked(read), execution.run.ledger_id
    others = {row.ledger_id for row in relying} - {mine}
    own = sharing.drop_unmade(execution, [row for row in relying if row.ledger_id == mine])
    who = [counted(len(others), "other run")] if others else []
    if who := who + [f"{listing(own)} in this run"] * bool(own):
        message = (
            f"{effect} was not undone: {' and '.join(who)} took it as already made, and "
            "sent nothing. If it is undone, the thing is not written at all."
        )
        raise call.stop(
            Cause.RELIED_ON, message, subject=effect.label, detail={"undoing": effect.key}
        )
