"""An order from the basket to the door, and a subscription that bills each month."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import Decimal

from django.conf import settings

from runsconsole import Cancelled, Context, FailClosed, Failed, TimedOut, workflow
from shop import records
from shop.carrier import book_parcel
from shop.models import Customer, Order, Subscription
from shop.payments import SavedCard, charge


class GiveUp(FailClosed):
    """Makes the saga around it undo its writes. Its message is the status to close with."""


@dataclass(frozen=True)
class Bill:
    purpose: str
    amount: Decimal
    cards: list[SavedCard]


@dataclass(frozen=True)
class Basket:
    bill: Bill
    customer: str
    contents: str
    needs_review: bool


@workflow("fulfil", title="Order {order_id}")
def fulfil(run: Context, order_id: int) -> str:
    """Take payment for an order and deliver it, or leave nothing charged and nothing reserved."""
    try:
        status = try_to_deliver(run, order_id)
        if status != Order.Status.DELIVERED:
            run.transaction("Close the order", records.close_order, order_id, status)
    except Cancelled:
        run.transaction("Close as cancelled", records.close_order, order_id, "cancelled")
        raise
    return status


def try_to_deliver(run: Context, order_id: int) -> str:
    basket = run.step("Load the order", load_order, order_id)
    try:
        with run.saga():
            reserve(run, order_id)
            if basket.needs_review:
                review(run, basket)
            run.publish("stage", "Taking payment")
            pay(run, basket.bill, order_id=order_id)
            ship(run, order_id, basket)
            # Inside the saga, so that a cancel finds the order either delivered or to be undone.
            run.transaction("Record the delivery", records.record_delivery, order_id)
    except GiveUp as why:
        return str(why)
    return Order.Status.DELIVERED.value


def reserve(run: Context, order_id: int) -> None:
    try:
        run.catching("rejected").transaction("Reserve the stock", records.reserve_stock, order_id)
    except Failed:
        raise GiveUp(Order.Status.SOLD_OUT) from None


def review(run: Context, basket: Basket) -> None:
    run.publish("stage", "Being checked by our staff")
    evidence = {"Customer": basket.customer, "Total": f"{basket.bill.amount} EUR"}
    with suppress(Failed):
        if run.catching("declined").review("Large order", basket.contents, evidence=evidence):
            return
    raise GiveUp(Order.Status.REFUSED)


def pay(run: Context, bill: Bill, **paid_for: int) -> None:
    """Only a decline leads on to the next card. A charge that is in doubt is looked up first."""
    for card in bill.cards:
        try:
            paid = run.catching("rejected").effect(
                f"Charge card {card.last4}", charge, card, bill.amount, bill.purpose
            )
        except Failed:
            continue
        run.transaction(
            "Record the payment", records.record_payment, paid.id, bill.amount, card.last4, paid_for
        )
        return
    raise GiveUp("unpaid")


def ship(run: Context, order_id: int, basket: Basket) -> None:
    parcel = {"order": order_id, "contents": basket.contents}

    def book(branch: Context) -> int:
        return int(branch.effect("Book the parcel", book_parcel, parcel).json()["number"])

    def invoice(branch: Context) -> int:
        return branch.transaction("Issue the invoice", records.issue_invoice, order_id)

    ready = run.gather("Prepare", parcel=book, invoice=invoice)
    run.publish("stage", f"On its way as parcel {ready['parcel']}")
    with suppress(TimedOut):
        news, _ = run.wait_any("Carrier", "delivered", "lost", timeout=timedelta(days=9))
        if news == "delivered":
            return
    raise GiveUp(Order.Status.LOST)


@workflow("subscription", title="Subscription {subscription_id}, month {month}")
def subscription(run: Context, subscription_id: int, month: int = 1) -> str:
    """Bill a month of the coffee club, and go on to the next until the customer leaves."""
    try:
        status = bill_a_month(run, subscription_id, month)
        if status == Subscription.Status.ACTIVE:
            run.continue_as_new(subscription_id=subscription_id, month=month + 1)
        run.transaction("End the subscription", records.end_subscription, subscription_id, status)
    except Cancelled:
        run.transaction("End as cancelled", records.end_subscription, subscription_id, "ended")
        raise
    return status


def bill_a_month(run: Context, subscription_id: int, month: int) -> str:
    bill, ends_at = run.step("Load the subscription", load_month, subscription_id, month)
    try:
        with run.saga():
            pay(run, bill, subscription_id=subscription_id, month=month)
    except GiveUp as why:
        return str(why)
    news, _ = run.wait_any(
        "Next month", "leave", f"pay month {month + 1}", timeout=ends_at, default=("due", None)
    )
    return "ended" if news == "leave" else "active"


def load_order(order_id: int) -> Basket:
    order = Order.objects.get(pk=order_id)
    return Basket(
        Bill(str(order), order.total, cards_of(order.customer)),
        customer=str(order.customer),
        contents=", ".join(map(str, order.lines.all())),
        # Decided in a step, so that a new limit changes nothing for orders that are under way.
        needs_review=order.total > settings.REVIEW_ABOVE,
    )


def load_month(subscription_id: int, month: int) -> tuple[Bill, datetime]:
    plan = Subscription.objects.get(pk=subscription_id)
    return Bill(f"{plan}, month {month}", plan.price, cards_of(plan.customer)), plan.end_of(month)


def cards_of(customer: Customer) -> list[SavedCard]:
    return [SavedCard(customer.stripe_id, c.stripe_id, c.last4) for c in customer.cards.all()]
