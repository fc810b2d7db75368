from decimal import Decimal
from typing import Annotated

import pytest

from runsconsole import Sensitive, effect, workflow
from tests.runs.console.run.scenes import Scenes, client_of


@pytest.fixture
def scenes(engine):
    return Scenes(engine)


@pytest.fixture
def as_operator(engine):
    return client_of(engine.operator)


@pytest.fixture
def as_reviewer(engine):
    return client_of(engine.reviewer)


@pytest.fixture
def as_viewer(engine):
    return client_of(engine.user("viewer", "viewer"))


@pytest.fixture
def refund(engine):
    prices = {"now": Decimal("89.00")}

    @effect("Refund", describe="Refund {amount} on ticket {ticket} to {card}", approval=True)
    def pay(op, ticket: str, amount: Decimal, card: Annotated[str, Sensitive]):
        return {"receipt_id": 77, "paid": amount, "final": True}

    @workflow("refunding", title=lambda ticket, card: f"Ticket {ticket}, card {card[-4:]}")
    def refunding(run, ticket: str, card: Annotated[str, Sensitive], reason: str = "Broken lid"):
        """Settle a complaint."""
        amount = run.step("Price", lambda: prices["now"])
        return run.effect("Pay", pay, ticket, amount, card)

    def start(ticket="T-12"):
        return engine.run(refunding, ticket=ticket, card="4000123456789010")

    start.prices = prices
    return start
