"""Tells the writes that a cancelled run left standing from those that its clean-up made."""

from collections.abc import Iterator, Sequence

from django.db.models import Min

from ledger import paths
from ledger.common.text import NAMED, listing
from ledger.models import Checkpoint, Effect
from runs.lifecycle import family
from runs.models import Run


def left_nothing(run: Run) -> bool:
    """Whether all that stands, in the run and below it, is its clean-up and so is meant to stay."""
    return all(is_clean_up for _, is_clean_up in _standing(run))


def what_stands(run: Run) -> str:
    """In words, of the run and of all the runs below it."""
    left: list[int] = []
    made: list[int] = []
    for pk, is_clean_up in _standing(run):
        (made if is_clean_up else left).append(pk)
    nothing = "Nothing from before the cancel is" if made else "Nothing is"
    said = f"Still in place: {_named(left)}." if left else f"{nothing} left in place."
    return f"{said} Written by its clean-up: {_named(made)}." if made else said


def _standing(run: Run) -> Iterator[tuple[int, bool]]:
    """Each write's id, and whether its own scope or one around it had been told of the cancel."""
    for ledgers in family.ledger_chunks(run):
        cancelled = _cancels(ledgers)
        writes = Effect.objects.of_any(ledgers).standing().order_by("ledger", "-seq")
        rows = writes.values_list("pk", "ledger", "scope", "seq", "state")
        for pk, ledger, scope, seq, state in rows:
            around = ("", *paths.items_around(scope))
            is_later = any(cancelled.get((ledger, each), seq) < seq for each in around)
            yield pk, is_later and state == Effect.State.HAPPENED


def _cancels(ledgers: Sequence[int]) -> dict[tuple[int, str], int]:
    """By ledger and scope, the `seq` at which the code first got `Cancelled`."""
    cancels = Checkpoint.objects.of_any(ledgers).cancels().order_by()
    rows = cancels.values_list("ledger", "scope").annotate(first=Min("seq"))
    return {(ledger, scope): first for ledger, scope, first in rows}


def _named(ids: list[int]) -> str:
    return listing(Effect.objects.with_ids(ids[:NAMED]).order_by("ledger", "-seq"), len(ids))
