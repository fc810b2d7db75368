"""Tells the writes that a cancelled run left standing from those that its clean-up made."""

from collections.abc import Iterator, Sequence

from django.db.models import Min

from ledger import paths
from ledger.common.text import NAMED
from ledger.models import Checkpoint, Effect
from runs.lifecycle import family, leftovers
from runs.models import Run


def left_nothing(run: Run) -> bool:
    """Whether all that stands, in the run and below it, is its clean-up and so is meant to stay."""
    return all(is_clean_up for _, _, is_clean_up in _standing(run))


def what_stands(run: Run) -> str:
    """In words, of the run and of all the runs below it."""
    left: list[int] = []
    made: list[int] = []
    doubts: list[int] = []
    for pk, state, is_clean_up in _standing(run):
        if is_clean_up:
            made.append(pk)
        elif state in Effect.OPEN:
            doubts.append(pk)
        else:
            left.append(pk)
    nothing = "Nothing from before the cancel is" if made else "Nothing is"
    said = leftovers.in_words(_named(left), _named(doubts)) or f"{nothing} left in place."
    return f"{said} Written by its clean-up: {_named(made)}." if made else said


def _standing(run: Run) -> Iterator[tuple[int, str, bool]]:
    """Each write's id and state, and whether its scope or one around it knew of the cancel."""
    for ledgers in family.ledger_chunks(run):
        cancelled = _cancels(ledgers)
        writes = Effect.objects.of_any(ledgers).standing().order_by("ledger", "-seq")
        rows = writes.values_list("pk", "ledger", "scope", "seq", "state")
        for pk, ledger, scope, seq, state in rows:
            around = ("", *paths.items_around(scope))
            is_later = any(cancelled.get((ledger, each), seq) < seq for each in around)
            yield pk, state, is_later and state == Effect.State.HAPPENED


def _cancels(ledgers: Sequence[int]) -> dict[tuple[int, str], int]:
    """By ledger and scope, the `seq` at which the code first got `Cancelled`."""
    cancels = Checkpoint.objects.of_any(ledgers).cancels().order_by()
    rows = cancels.values_list("ledger", "scope").annotate(first=Min("seq"))
    return {(ledger, scope): first for ledger, scope, first in rows}


def _named(ids: list[int]) -> str:
    return leftovers.named(
        Effect.objects.with_ids(ids[:NAMED]).order_by("ledger", "-seq"), len(ids)
    )
