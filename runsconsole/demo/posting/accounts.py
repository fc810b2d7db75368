"""What the workflow asks of the accounts service: one write, its undo, and their lookups."""

from collections.abc import Collection
from decimal import Decimal
from functools import cache

from ledger.models import Effect
from runs.models import Run
from runsconsole import ABSENT, Absent, Operation, effect
from runsconsole.demo.sandbox.accounts_client import AccountsClient, Posting
from runsconsole.demo.sandbox.locating import sandbox_address

_client = cache(AccountsClient)


def accounts() -> AccountsClient:
    return _client(sandbox_address())


@effect("Post invoice to accounts", timeout=5, settle=1)
def post(op: Operation, number: str, amount: Decimal) -> Posting:
    return accounts().post(op, number, amount)


@post.verify
def was_posted(op: Operation, number: str, amount: Decimal) -> Posting | Absent:
    return accounts().find(op, number) or ABSENT


@post.undo("Reverse posting")
def reverse(op: Operation, number: str, amount: Decimal) -> Posting:
    return accounts().reverse(op, op.result)


@reverse.verify
def was_reversed(op: Operation, number: str, amount: Decimal) -> Posting | Absent:
    return accounts().find_reversal(op, number) or ABSENT


def posted_by_others(run_id: str, numbers: Collection[str]) -> dict[str, Decimal]:
    """How much the service holds under each of these numbers, apart from this run's postings."""
    postings = [each for each in accounts().postings() if each.number in numbers]
    # Read second: an intent is committed before its posting, so none of ours can be missed.
    ledger = Run.objects.filter(pk=run_id).values("ledger")
    ours = set(Effect.objects.filter(ledger__in=ledger).values_list("key", flat=True))
    found: dict[str, Decimal] = {}
    for each in postings:
        if each.key not in ours:
            found[each.number] = found.get(each.number, Decimal(0)) + each.amount
    return found
