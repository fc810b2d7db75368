"""Sets aside a recorded failure or an undone saga, so that the next pass makes its calls anew.

Callers hold the run's lock.
"""

import json
from collections.abc import Collection, Iterable, Iterator
from functools import reduce
from operator import or_

from django.db.models import Max, Min, Q

from ledger import paths
from ledger.common.chunks import chunks
from ledger.models import Adoption, Assumption, Batch, Checkpoint, Effect, Item, Signal, SignalId
from ledger.models.checkpoint import CheckpointQuerySet
from runs.lifecycle import family
from runs.models import Run
from runs.models.states import State

Kind = Checkpoint.Kind
_UNDOS = (Kind.UNDOING, Kind.UNDONE)
_CALLS_AT_ONCE = 50


def from_records(run: Run, records: Collection[str], why: str) -> None:
    _redo(run, calls_from(run, records), why)


def calls_from(run: Run, records: Collection[str]) -> set[str]:
    """With these go the failures and undos that followed in their scope: the code that handled
    them may have undone a write which the calls, made anew, will need."""
    current = Checkpoint.objects.of(run).current()
    # A wait that timed out in an item is in another scope than the saga around that item.
    firsts = current.at_paths(records).order_by().values_list("scope").annotate(Min("seq"))
    calls: set[str] = set()
    for scope, first in firsts:
        later = current.in_scope(scope).made_since(first).of_kind(Kind.FAILED, *_UNDOS)
        calls |= _calls_of(later) | _undone_by_hand(run, scope, later, since=first)
    return calls


def _undone_by_hand(run: Run, scope: str, records: CheckpointQuerySet, since: int) -> set[str]:
    """The writes that `run.undo` took back since then, or inside the sagas among these records."""
    sagas = _calls_of(records.of_kind(*_UNDOS).filter(path__contains=paths.SAGA))
    by_hand = Checkpoint.objects.of(run).current().in_scope(scope).filter(path__endswith=paths.UNDO)
    return _calls_of(by_hand.made_since(_first_write(run, sagas, default=since)))


def _first_write(run: Run, calls: Iterable[str], default: int) -> int:
    """Its place in the order of the run's calls."""
    mine = Effect.objects.of(run).current()
    found = (mine.filter(some).aggregate(first=Min("seq"))["first"] for some in at_or_inside(calls))
    return min([default, *(seq for seq in found if seq is not None)])


def _calls_of(records: CheckpointQuerySet) -> set[str]:
    calls: set[str] = set()
    for path, kind, value in records.values_list("path", "kind", "value"):
        calls.update(json.loads(value)["calls"] if kind in _UNDOS else [paths.call_of(path)])
    return calls


def at_or_inside(calls: Iterable[str]) -> Iterator[Q]:
    """The records of these calls and of their items, as many calls at a time as a query takes."""
    for some in chunks(sorted(calls), _CALLS_AT_ONCE):
        inner = (paths.within(path + mark, "path") for path in some for mark in "/[")
        yield reduce(or_, inner, Q(path__in=some))


def _redo(run: Run, calls: Iterable[str], why: str) -> None:
    """A write that still stands keeps its record, and so is not made again."""
    for inside in at_or_inside(calls):
        checkpoints = Checkpoint.objects.of(run).current().filter(inside)
        for started in checkpoints.children().values_list("value", flat=True):
            child = family.latest(json.loads(started))
            Run.objects.filter(pk=child.pk, state=State.FAILED_CLOSED).update(starts_again=True)
        forget_signals(run, by=checkpoints.of_kind(Kind.SIGNAL, Kind.ANY_SIGNAL))
        checkpoints.exclude(kind__in=(Kind.CHILD, Kind.PATCH, Kind.PUBLISH)).supersede(why)
        Assumption.objects.of(run).filter(inside).supersede()
        Adoption.objects.of(run).filter(inside).undone().supersede()
        Effect.objects.of(run).filter(inside).set_aside_failures()
        # They come back as new items, whatever list the block then arrives at.
        if Item.objects.of(run).filter(inside, skipped_by="").update(state=Item.State.REMOVED):
            Batch.objects.of(run).filter(inside).recount()


def forget_signals(run: Run, by: CheckpointQuerySet | None = None) -> None:
    """These waits, or all, begin anew, so the signals that they took can be sent again."""
    taken = Signal.objects.of(run).exclude(taken_at=None)
    if by is not None:
        taken = taken.filter(taken_at__in=by.values("at"))
    SignalId.objects.sent_to([run.origin]).filter(digest__in=taken.values("id_digest")).delete()
    taken.update(id_digest="")


def is_built_on(run: Run, record_id: int) -> bool:
    """Whether the branch that the code took after a failure has written or undone anything."""
    seq = Checkpoint.objects.with_ids([record_id]).values_list("seq", flat=True).get()
    undos = Checkpoint.objects.of(run).current().of_kind(*_UNDOS)
    return _last_write(run) > seq or undos.made_since(seq).exists()


def _last_write(run: Run) -> int:
    """The place, in the order of the run's calls, of the latest write that stands."""
    rows = Effect.objects.of(run).standing(), Adoption.objects.of(run).current().not_undone()
    last: int = max(each.aggregate(last=Max("seq", default=0))["last"] for each in rows)
    started = Checkpoint.objects.of(run).children().made_since(last).order_by("-seq")
    for seq, child in started.values_list("seq", "value") if run.family else ():
        if family.may_have_written(json.loads(child)):
            return seq
    return last


def after_replay(run: Run, failures: CheckpointQuerySet, why: str) -> None:
    """A replay redoes a failed step too, unless something was built on its failure."""
    undos = Checkpoint.objects.of(run).current().of_kind(*_UNDOS)
    since = max(_last_write(run), undos.aggregate(last=Max("seq", default=0))["last"])
    rows = failures.made_since(since).values_list("pk", "value")
    steps = [pk for pk, value in rows if json.loads(value).get("call") == Kind.STEP]
    for some in chunks(steps):
        Checkpoint.objects.with_ids(some).supersede(why)


def after_restart(run: Run) -> None:
    """The new run has copies of the old one's failures and undos. It keeps those that a standing
    write came after, and each `run.undo` that did not follow from one which it drops."""
    records = Checkpoint.objects.of(run).current().of_kind(*Checkpoint.HANDLED).order_by("seq")
    if not (rows := list(records.values_list("pk", "path", "scope", "seq", "kind", "value"))):
        return
    last, why = _last_write(run), "the run was restarted"
    reopened: set[str] = set()
    dropped, undone = list[int](), list[str]()
    for pk, path, scope, seq, kind, value in rows:
        cancelled = (json.loads(value).get("error") or {}).get("type") == "Cancelled"
        unneeded = seq > last and not path.endswith(paths.UNDO)
        if cancelled or unneeded or scope in reopened or kind == Kind.CANCELLED:
            if paths.SAGA in path:
                undone += _undone_by_hand(run, scope, records.with_ids([pk]), since=seq)
            reopened.add(scope)
            dropped.append(pk)
            undone += json.loads(value)["calls"] if kind in _UNDOS else []
    _redo(run, undone, why)
    for some in chunks(dropped):
        Checkpoint.objects.with_ids(some).supersede(why)
