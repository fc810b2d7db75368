"""Charges and refunds through Stripe's SDK. After a crash, each is found again by its key."""

from dataclasses import dataclass
from decimal import Decimal

import stripe

from runsconsole import ABSENT, Absent, NotSent, Operation, Rejected, effect


@dataclass(frozen=True)
class SavedCard:
    customer_id: str
    id: str
    last4: str


@effect("Charge a card", describe="Charge {amount} EUR to card {card.last4}", timeout=20)
def charge(op: Operation, card: SavedCard, amount: Decimal, purpose: str) -> stripe.Charge:
    try:
        return stripe.Charge.create(
            customer=card.customer_id,
            source=card.id,
            amount=int(amount * 100),
            currency="eur",
            description=purpose,
            metadata={"key": op.key},
            idempotency_key=op.key,
        )
    except stripe.CardError as declined:
        raise Rejected(declined.user_message) from None
    except stripe.RateLimitError as busy:
        raise NotSent(str(busy)) from None


@charge.verify
def find_charge(
    op: Operation, card: SavedCard, amount: Decimal, purpose: str
) -> stripe.Charge | Absent:
    charges = stripe.Charge.list(customer=card.customer_id, limit=100).auto_paging_iter()
    ours = (each for each in charges if each.metadata.to_dict().get("key") == op.key)
    return next((each for each in ours if each.status != "failed"), ABSENT)


@charge.undo("Refund", describe="Refund {amount} EUR to card {card.last4}")
def refund(op: Operation, card: SavedCard, amount: Decimal, purpose: str) -> stripe.Refund:
    return stripe.Refund.create(
        charge=op.result.id, metadata={"key": op.key}, idempotency_key=op.key
    )


@refund.verify
def find_refund(
    op: Operation, card: SavedCard, amount: Decimal, purpose: str
) -> stripe.Refund | Absent:
    refunds = stripe.Refund.list(charge=op.result.id).auto_paging_iter()
    return next((each for each in refunds if each.metadata.to_dict().get("key") == op.key), ABSENT)
