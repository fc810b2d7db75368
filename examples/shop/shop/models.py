import calendar
from datetime import datetime

from django.conf import settings
from django.db import models
from django.urls import reverse


class Product(models.Model):
    name = models.CharField(max_length=100)
    price = models.DecimalField(max_digits=9, decimal_places=2)
    in_stock = models.PositiveIntegerField()

    class Meta:
        ordering = ["pk"]

    def __str__(self) -> str:
        return self.name


class Customer(models.Model):
    user = models.OneToOneField(settings.AUTH_USER_MODEL, models.PROTECT)
    stripe_id = models.CharField(max_length=100)

    def __str__(self) -> str:
        return self.user.get_username()


class Card(models.Model):
    """A customer's cards are tried in the order in which they were added."""

    customer = models.ForeignKey(Customer, models.CASCADE, related_name="cards")
    stripe_id = models.CharField(max_length=100)
    last4 = models.CharField(max_length=4)

    class Meta:
        ordering = ["pk"]

    def __str__(self) -> str:
        return f"card {self.last4}"


class Order(models.Model):
    class Status(models.TextChoices):
        OPEN = "open"
        DELIVERED = "delivered"
        SOLD_OUT = "sold_out", "Sold out"
        REFUSED = "refused"
        UNPAID = "unpaid", "Payment declined"
        LOST = "lost", "Lost in transit"
        CANCELLED = "cancelled"

    customer = models.ForeignKey(Customer, models.PROTECT, related_name="orders")
    form_id = models.UUIDField(help_text="A form that is sent twice makes one order.")
    total = models.DecimalField(max_digits=12, decimal_places=2)
    status = models.CharField(max_length=20, choices=Status, default=Status.OPEN)
    placed_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["-pk"]
        constraints = [models.UniqueConstraint("customer", "form_id", name="one_order_a_form")]

    def __str__(self) -> str:
        return f"Order {self.pk}"

    def get_absolute_url(self) -> str:
        return reverse("order", args=[self.pk])

    @property
    def start_key(self) -> str:
        return f"order-{self.pk}"


class Line(models.Model):
    order = models.ForeignKey(Order, models.CASCADE, related_name="lines")
    product = models.ForeignKey(Product, models.PROTECT)
    quantity = models.PositiveIntegerField()
    price = models.DecimalField(max_digits=9, decimal_places=2)

    class Meta:
        ordering = ["product_id"]  # Orders then lock their products without a deadlock.

    def __str__(self) -> str:
        return f"{self.product} ({self.quantity})"


class Invoice(models.Model):
    order = models.ForeignKey(Order, models.PROTECT, related_name="invoices")
    void = models.BooleanField(default=False)

    def __str__(self) -> str:
        return f"Invoice {self.pk}"


class Subscription(models.Model):
    class Status(models.TextChoices):
        ACTIVE = "active"
        ENDED = "ended"
        UNPAID = "unpaid", "Ended, as a payment was declined"

    customer = models.ForeignKey(Customer, models.PROTECT, related_name="subscriptions")
    price = models.DecimalField(max_digits=9, decimal_places=2)
    status = models.CharField(max_length=20, choices=Status, default=Status.ACTIVE)
    started_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                "customer", condition=models.Q(status="active"), name="one_active_subscription"
            )
        ]

    def __str__(self) -> str:
        return f"Subscription {self.pk}"

    @property
    def start_key(self) -> str:
        return f"subscription-{self.pk}"

    def end_of(self, month: int) -> datetime:
        """On the day of the month on which it started, or on the last day of a shorter one."""
        start = self.started_at
        year, index = divmod(start.year * 12 + start.month - 1 + month, 12)
        day = min(start.day, calendar.monthrange(year, index + 1)[1])
        return start.replace(year=year, month=index + 1, day=day)


class Payment(models.Model):
    """For an order, or for a month of a subscription."""

    order = models.ForeignKey(Order, models.PROTECT, null=True, related_name="payments")
    subscription = models.ForeignKey(
        Subscription, models.PROTECT, null=True, related_name="payments"
    )
    month = models.PositiveIntegerField(null=True)
    amount = models.DecimalField(max_digits=12, decimal_places=2)
    last4 = models.CharField(max_length=4)
    charge_id = models.CharField(max_length=100)
    refunded = models.BooleanField(default=False)

    class Meta:
        ordering = ["pk"]

    def __str__(self) -> str:
        return f"{self.amount} EUR from card {self.last4}"
