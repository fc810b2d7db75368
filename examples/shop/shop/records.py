"""What the workflows write to the shop's own tables. `run.transaction` does each exactly once."""

from decimal import Decimal

from django.db.models import F

from runsconsole import Rejected, transactional
from shop.models import Invoice, Line, Order, Payment, Product, Subscription


@transactional("Reserve stock", describe="Stock for order {order_id}")
def reserve_stock(order_id: int) -> None:
    for line in Line.objects.filter(order=order_id):
        enough = Product.objects.filter(pk=line.product_id, in_stock__gte=line.quantity)
        if not enough.update(in_stock=F("in_stock") - line.quantity):
            raise Rejected(f"{line.product} is sold out.")


@reserve_stock.undo("Restock", describe="Restock order {order_id}")
def restock(order_id: int) -> None:
    for line in Line.objects.filter(order=order_id):
        Product.objects.filter(pk=line.product_id).update(in_stock=F("in_stock") + line.quantity)


@transactional("Record a payment", describe="Record {amount} EUR as paid")
def record_payment(charge_id: str, amount: Decimal, last4: str, paid_for: dict[str, int]) -> None:
    Payment.objects.create(charge_id=charge_id, amount=amount, last4=last4, **paid_for)


@record_payment.undo("Record a refund", describe="Record {amount} EUR as refunded")
def record_refund(charge_id: str, amount: Decimal, last4: str, paid_for: dict[str, int]) -> None:
    Payment.objects.filter(charge_id=charge_id).update(refunded=True)


@transactional("Issue an invoice", describe="Invoice for order {order_id}")
def issue_invoice(order_id: int) -> int:
    return Invoice.objects.create(order_id=order_id).pk


@issue_invoice.undo("Void an invoice", describe="Void the invoice for order {order_id}")
def void_invoice(order_id: int, result: int) -> None:
    Invoice.objects.filter(pk=result).update(void=True)


@transactional("Close an order", describe="Close order {order_id} as {status}")
def close_order(order_id: int, status: str) -> None:
    Order.objects.filter(pk=order_id).update(status=status)


@transactional("Record a delivery", describe="Delivery of order {order_id}")
def record_delivery(order_id: int) -> None:
    close_order(order_id, Order.Status.DELIVERED)


@record_delivery.undo("Record a return", describe="Return of order {order_id}")
def record_return(order_id: int) -> None:
    close_order(order_id, Order.Status.CANCELLED)


@transactional("End a subscription", describe="End subscription {subscription_id}")
def end_subscription(subscription_id: int, status: str) -> None:
    Subscription.objects.filter(pk=subscription_id).update(status=status)
