"""The runs that `continue_as_new` makes of one: each is a turn, and together they are a chain."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any
from uuid import UUID

from django.db.models import Q, QuerySet

from runs.lifecycle.locking import locked
from runs.models import Run


def in_chain(run: Run) -> QuerySet[Run]:
    """With their restarts, newest first. Ledgers are numbered in order, whatever the clocks say."""
    return Run.objects.filter(Q(chain=run.chain) if run.chain else Q(pk=run.pk)).order_by(
        "-ledger_id"
    )


def current(run: Run) -> Run:
    """The run itself, unless it has continued as a new one."""
    return (run.continued_as and in_chain(run).first()) or run


def every(run: Run) -> list[Run]:
    """The turns of its chain, newest first, without those that a restart has replaced."""
    return list(in_chain(run).filter(restarts=None)) if run.chain else [run]


def to_restart(last: Run) -> Run:
    """Where a child begins again: at its first turn if it was rolled back as a whole."""
    first = in_chain(last).filter(turn=1).first() if last.chain and last.rolling_back else None
    return first if first and first.rolling_back else last


def has_gaps(run: Run) -> bool:
    """Whether an operator skipped something, in this turn or in another."""
    return run.has_gaps or bool(
        run.chain and in_chain(run).filter(has_gaps=True, restarts=None).exists()
    )


def started_at(origins: Iterable[Any]) -> Q:
    """The runs that began with one of these lineages: the first, its restarts and its turns."""
    return Q(lineage__in=origins) | Q(chain__in=origins)


@contextmanager
def locked_current(run_id: UUID | str) -> Iterator[Run]:
    """The lock of the current turn. A hand-over holds it too, so nothing falls between turns."""
    while True:
        with locked(run_id) as run:
            if (run_id := current(run).pk) == run.pk:
                yield run
                return


@contextmanager
def locked_if_open(run_id: UUID | str) -> Iterator[Run]:
    """For a run that was open a moment ago: its lock, or that of the turn which it has become."""
    with locked(run_id) as run:
        if not (run.ended_at and run.continued_as):
            yield run
            return
    with locked_current(run_id) as run:
        yield run
