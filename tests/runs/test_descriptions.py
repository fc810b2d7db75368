import sys
from dataclasses import dataclass
from decimal import Decimal
from typing import Annotated

import pytest
from django.db import connection

from approvals.models import Approval
from ledger.models import Effect
from runs import descriptions
from runsconsole import Context, Operation, Sensitive, effect, workflow

CARD = "4000123456789010"


@dataclass
class Customer:
    name: str
    card: Annotated[str, Sensitive]


@pytest.fixture
def refund(engine):
    """Runs a refund with this wording, and returns the run and its write's description."""

    def play(title=None, describe=None, **options):
        @effect("Refund", describe=describe, **options)
        def pay(op: Operation, amount: Decimal, customer: Customer, note: str = "") -> str:
            return "paid"

        @pay.undo
        def take_back(op: Operation, amount, customer, note="") -> None:
            pass

        @workflow("refund", title=title)
        def flow(run: Context, ticket: str, customer: Customer, pin: Annotated[int, Sensitive]):
            run.effect("Pay", pay, Decimal("89.00"), customer)

        run = engine.run(flow, ticket="T-12", customer=Customer("Ana", CARD), pin=7351)
        write = Effect.objects.of(run).first()
        return run, write and descriptions.of_write(write)

    return play


@pytest.mark.parametrize(
    ("title", "describe"),
    [
        ("Ticket {ticket} of {customer.name}", "Refund {amount} to {customer.name}"),
        (
            lambda customer, ticket: f"Ticket {ticket} of {customer.name}",
            lambda money, to: f"Refund {money} to {to.name}",
        ),
        (
            lambda **given: f"Ticket {given['ticket']}\n of {given['customer'].name}",
            lambda *given: f"Refund {given[0]} to {given[1].name}{given[2]}",
        ),
    ],
)
def test_a_format_string_or_a_function_words_a_run_and_a_write(refund, title, describe):
    run, description = refund(title, describe)
    assert (run.title, description) == ("Ticket T-12 of Ana", "Refund 89.00 to Ana")


def query_that_fails():
    with connection.cursor() as cursor:
        cursor.execute("SELECT * FROM no_such_table")


@pytest.mark.both_databases
@pytest.mark.parametrize(
    "wording", [None, "{nothing}", "{", lambda: 1 / 0, lambda: " ", query_that_fails, sys.exit]
)
def test_short_values_stand_in_for_wording_that_is_missing_or_fails(refund, wording):
    run, description = refund(wording, wording)
    assert run.state == "completed"
    assert run.title == "refund: ticket T-12, name Ana"
    assert description == "Refund: amount 89.00, name Ana"


def test_a_run_of_a_list_is_named_by_its_first_entry():
    stored = '{"numbers": ["INV-7", "INV-8", "INV-9"], "tokens": ["abc"], "rows": [[1]]}'
    assert descriptions.stand_in_for_run("post", stored) == "post: numbers INV-7 and 2 more"


def test_no_spelling_of_a_sensitive_value_gets_into_them(refund):
    run, description = refund(
        "{ticket} {pin:,d} {customer.card}", lambda customer: f"Card {customer.card[-4:]}"
    )
    assert (run.title, description) == ("T-12 <hidden> <hidden>", "Card <hidden>")


def test_a_description_cannot_change_what_is_sent(engine):
    sent = []

    @effect("Post", describe=lambda lines: f"Post {lines.pop()}")
    def post(op: Operation, lines: list[int]) -> None:
        sent.append(list(lines))

    engine.play(lambda run: run.effect("Post", post, [1, 2]))
    assert sent == [[1, 2]]


def test_the_title_follows_a_replaced_input_and_a_request_says_what_it_is_for(engine, refund):
    run, _ = refund("Ticket {ticket}", "Refund {amount}", approval=True)
    assert Approval.objects.get().heading == "Refund 89.00"
    engine.recover(run, "replace_input", input={"ticket": "T-13"}, reason="Mistyped.")
    run.refresh_from_db()
    assert run.title == "Ticket T-13"


def test_an_undo_is_described_by_its_write(engine, refund):
    run, _ = refund(describe="Refund {amount}")
    engine.recover(run, "roll_back", reason="Not owed.")
    assert descriptions.of_write(Effect.objects.undos().get()) == "Undo: Refund 89.00"
