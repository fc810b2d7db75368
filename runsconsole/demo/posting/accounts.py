"""What the workflow asks of the accounts service: one write, its undo, and their lookups."""

from decimal import Decimal
from functools import cache

from runsconsole import ABSENT, Absent, Operation, effect
from runsconsole.demo.invoices.suppliers import supplier_key
from runsconsole.demo.sandbox.accounts_client import AccountsClient, Posting
from runsconsole.demo.sandbox.locating import sandbox_address

_client = cache(AccountsClient)


def accounts() -> AccountsClient:
    return _client(sandbox_address())


def invoice_name(number: str, amount: Decimal, supplier: str = "", books: str = "") -> str:
    """Without the amount, so that one invoice with two amounts stops instead of posting twice."""
    return f"invoice:{books}:{supplier_key(supplier)[:80]}:{number}"


def describe(number: str, amount: Decimal, supplier: str) -> str:
    return f"Post invoice {number}{f' from {supplier}' if supplier else ''} for {amount:,}"


@effect("Post invoice to accounts", describe=describe, timeout=5, settle=1, once=invoice_name)
def post(
    op: Operation, number: str, amount: Decimal, supplier: str = "", books: str = ""
) -> Posting:
    return accounts().post(op, number, amount, supplier=supplier, books=books)


@post.verify
def was_posted(op: Operation, number: str, amount: Decimal, **_: str) -> Posting | Absent:
    return accounts().find(op, number) or ABSENT


@post.undo("Reverse posting", describe="Reverse the posting of invoice {number}")
def reverse(op: Operation, number: str, amount: Decimal, **_: str) -> Posting:
    return accounts().reverse(op, op.result)


@reverse.verify
def was_reversed(op: Operation, number: str, amount: Decimal, **_: str) -> Posting | Absent:
    return accounts().find_reversal(op, number) or ABSENT
