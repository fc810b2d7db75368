"""Counts a run's writes, the one fact whose cost grows with the run."""

from collections import Counter
from typing import Any
from uuid import UUID

from django.db import connection
from django.db.models import Count, Value

from ledger.common.chunks import chunks
from ledger.models import Effect
from runs.lifecycle import family
from runs.models import Run
from runs.models.states import State

WORTH_KEEPING = 5000
_MAX_KEPT = 100
_kept: dict[UUID, tuple[tuple[Any, ...], dict[str, Any]]] = {}


def write_totals(run: Run) -> dict[str, Any]:
    """A page polls, so the totals of a large run are kept while it stands still.

    Only a pass, an action or news of a write changes them, and each raises one of the run's
    counters. An action, which holds the lock, always counts afresh.
    """
    if run.state == State.RUNNING or connection.in_atomic_block:
        return _count(run)
    version = (run.fence, run.interventions, run.wakes, run.changed_at)
    if (kept := _kept.get(run.pk)) and kept[0] == version:
        return kept[1]
    totals = _count(run)
    if totals["happened"] >= WORTH_KEEPING:
        if len(_kept) >= _MAX_KEPT:
            _kept.clear()
        _kept[run.pk] = version, totals
    return totals


def writes_below(run: Run) -> dict[str, Any]:
    """The standing writes of all runs below one, as fields of `Facts`."""
    totals: Counter[tuple[str, bool]] = Counter()
    unknown = 0
    for some in chunks(family.ledgers_below(run)):
        groups = Effect.objects.standing().of_any(some).values_list("label", "can_undo", "state")
        for label, can_undo, state, count in groups.annotate(count=Count("*")):
            totals[label, can_undo] += count
            unknown += count if state in Effect.OPEN else 0
    return {
        "below": tuple((label, n, can) for (label, can), n in sorted(totals.items())),
        "happened_below": totals.total() - unknown,
        "unknown_below": unknown,
    }


def _count(run: Run) -> dict[str, Any]:
    standing, kind = Effect.objects.standing().of(run), ("label", "can_undo")
    # No column is counted, so the index alone answers. Grouping by state too would be slower.
    made = standing.happened().values_list(*kind).annotate(count=Count("*"), in_doubt=Value(False))
    doubts = standing.open().values_list(*kind).annotate(count=Count("*"), in_doubt=Value(True))
    groups = list(made.union(doubts, all=True))
    in_place: dict[tuple[str, bool], int] = {}
    for label, can_undo, count, _ in groups:
        in_place[label, can_undo] = in_place.get((label, can_undo), 0) + count
    undos = Effect.objects.of(run).undos()
    return {
        "undos_in_doubt": (run.rolling_back or run.unwinding or run.has_gaps)
        and undos.open().exists(),
        "happened": sum(n for _, _, n, in_doubt in groups if not in_doubt),
        "unknown": sum(n for _, _, n, in_doubt in groups if in_doubt),
        "undoable": sum(n for _, can_undo, n, _ in groups if can_undo),
        "in_place": tuple((label, n, can) for (label, can), n in sorted(in_place.items())),
    }
