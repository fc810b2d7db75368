"""Who relies on a write that was found by its `once` name.

A call that took such a write for its own relies on it until its code takes that call back: by a
saga, by `run.undo`, or by a rollback of its run or of one above it.
"""

from collections.abc import Iterable
from functools import cache
from typing import Any

from ledger import paths
from ledger.models import Adoption, Checkpoint
from runs.engine.handled import Handled
from runs.lifecycle import family
from runs.models import Run


def on(key: str) -> list[Adoption]:
    """The calls that rely on this write, in any run."""
    sharing = Adoption.objects.current().with_key(key).shared().defer("result")
    runs = Run.objects.filter(ledger__in=sharing.values("ledger"), restarts=None)
    return [row for run in runs for row in among(run, sharing.of(run))]


def among(run: Run, rows: Iterable[Adoption]) -> list[Adoption]:
    """Those of one run's calls that still rely on their writes."""
    if not (rows := list(rows)) or run.rolling_back or _is_given_up(run):
        return []

    @cache
    def undos(scope: str) -> Handled:
        return _undos(run, scope)

    return [row for row in rows if not undos(row.scope).is_taken_back(row.path)]


def maker(run: Run, rows: Iterable[Adoption]) -> str:
    """Of the writes that these calls rely on, in words."""
    return "another call" if any(row.made_in == run.ledger_id for row in rows) else "another run"


def _undos(run: Run, scope: str) -> Handled:
    """Of a scope and those around it. A pass's journal lacks those of finished items."""
    records = Checkpoint.objects.of(run).current().in_scopes(["", *paths.items_around(scope)])
    records = records.of_kind(Checkpoint.Kind.UNDOING, Checkpoint.Kind.UNDONE)
    found: dict[str, Any] = {row.path: row for row in records}
    return Handled(found)


def _is_given_up(run: Run) -> bool:
    """Whether a run above it is taking it back, and has yet to come to it."""
    while parent := run.parent:
        if parent.rolling_back and not parent.ended_at:
            return True
        if parent.unwinding:
            started = Checkpoint.objects.of(parent).current().children()
            for path, scope in started.values_list("path", "scope"):
                is_its_call = family.lineage_of(parent, path) == run.origin
                if is_its_call and _undos(parent, scope).is_taken_back(path):
                    return True
        run = parent
    return False
