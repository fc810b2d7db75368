"""What customers do. A row and its run commit together, so neither exists without the other."""

from uuid import UUID

from django.conf import settings
from django.contrib.auth.models import User
from django.db import transaction

from runsconsole import client
from shop import workflows
from shop.models import Customer, Order, Product, Subscription

STOREFRONT = "storefront"
"""The operator's account in whose name the shop passes a customer's cancel on."""


@transaction.atomic
def place_order(customer: Customer, quantities: dict[Product, int], form_id: UUID) -> Order:
    total = sum(product.price * quantity for product, quantity in quantities.items())
    order, is_new = customer.orders.get_or_create(form_id=form_id, defaults={"total": total})
    if is_new:
        for product, quantity in quantities.items():
            order.lines.create(product=product, quantity=quantity, price=product.price)
        client.start(workflows.fulfil, {"order_id": order.pk}, key=order.start_key)
    return order


def cancel_order(order: Order) -> None:
    """Raises `client.Refused` if its run has ended, or is being cancelled already."""
    user = User.objects.get(username=STOREFRONT)
    reason = f"The customer {order.customer} asked for it."
    client.recover(f"key:{order.start_key}", "cancel", user=user, reason=reason)


@transaction.atomic
def subscribe(customer: Customer) -> Subscription:
    plan, is_new = customer.subscriptions.get_or_create(
        status=Subscription.Status.ACTIVE, defaults={"price": settings.MONTHLY_PRICE}
    )
    if is_new:
        client.start(workflows.subscription, {"subscription_id": plan.pk}, key=plan.start_key)
    return plan


def tell_subscription(plan: Subscription, news: str) -> None:
    """The id drops a second click. Raises `client.Refused` if the subscription has ended."""
    client.signal(f"key:{plan.start_key}", news, id=news)


def stage_of(order: Order) -> str:
    """How far an open order is, as its workflow has published it."""
    run = client.show(f"key:{order.start_key}")
    if run["state"] == "failed_closed":  # A rollback or a terminate runs none of the workflow.
        return "Stopped"
    return str(run["published"].get("stage", "Received"))
