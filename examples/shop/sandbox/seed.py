"""The products and the accounts that a new shop starts with."""

import io
from functools import cache

import stripe
from django.conf import settings
from django.contrib.auth.hashers import make_password
from django.contrib.auth.models import User
from django.core.management import call_command
from django.db import transaction

from shop.models import Customer, Product
from shop.services import STOREFRONT

GOOD, DECLINED = "4242424242424242", "4000000000000341"
"""Stripe's test cards. The second can be saved, and every charge to it fails."""
CUSTOMERS = {"good-card": [GOOD], "backup-card": [DECLINED, GOOD], "no-funds": [DECLINED]}
PRODUCTS = [
    ("Espresso beans, 1 kg", "24.90", 200),
    ("Filter papers", "4.50", 500),
    ("Hand grinder", "89.00", 3),
    ("Espresso machine", "649.00", 10),
]


@transaction.atomic
def seed() -> None:
    if Product.objects.exists():
        return
    for name, price, in_stock in PRODUCTS:
        Product.objects.create(name=name, price=price, in_stock=in_stock)
    for name, numbers in CUSTOMERS.items():
        add_customer(name, numbers)
    for role in ("operator", "reviewer"):
        User.objects.create(username=role, password=_password())
        _grant(role, "--role", role)
    User.objects.create_user(STOREFRONT)
    _grant(STOREFRONT, "--role", "operator", "--workflow", "fulfil")


def add_customer(name: str, card_numbers: list[str]) -> Customer:
    user = User.objects.create(username=name, password=_password())
    customer = Customer.objects.create(user=user, stripe_id=stripe.Customer.create(name=name).id)
    for number in card_numbers:
        details = {"number": number, "exp_month": "12", "exp_year": "2099", "cvc": "123"}
        token = stripe.Token.create(card=details)
        card = stripe.Customer.create_source(customer.stripe_id, source=token.id)
        customer.cards.create(stripe_id=card.id, last4=number[-4:])
    return customer


@cache
def _password() -> str:
    return make_password(settings.SANDBOX_PASSWORD)


def _grant(*arguments: str) -> None:
    call_command("runsconsole", "grant", *arguments, stdout=io.StringIO())
