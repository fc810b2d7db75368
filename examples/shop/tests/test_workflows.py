"""The shop's workflows in the real engine, with no worker and no waiting. Run `pytest` here."""

import uuid
from datetime import timedelta

import pytest
import stripe

from sandbox import carrier, seed, world
from shop import services
from shop.models import Order, Product, Subscription
from shop.workflows import fulfil, subscription


@pytest.fixture(scope="session", autouse=True)
def outside_world():
    world.start()


def customer_with(*cards):
    return seed.add_customer(f"customer-{uuid.uuid4()}", cards)


def new_order(customer, price=20):
    product = Product.objects.create(name="Beans", price=price, in_stock=5)
    order = Order.objects.create(customer=customer, form_id=uuid.uuid4(), total=2 * price)
    order.lines.create(product=product, quantity=2, price=price)
    return {"order_id": order.pk}


def charges_of(customer):
    found = stripe.Charge.list(customer=customer.stripe_id).auto_paging_iter()
    return [(each.status, each.amount, each.amount_refunded) for each in found]


def test_a_decline_falls_back_to_the_next_card(runs_console):
    customer = customer_with(seed.DECLINED, seed.GOOD)
    run = runs_console.start(fulfil, new_order(customer))
    assert runs_console.show(run)["published"]["stage"].startswith("On its way")

    runs_console.signal(run, "delivered")

    assert Order.objects.get().status == "delivered"
    assert charges_of(customer) == [("failed", 4000, 0), ("succeeded", 4000, 0)]
    assert Product.objects.get().in_stock == 3


def test_a_parcel_with_no_news_is_refunded_and_restocked(runs_console):
    customer = customer_with(seed.GOOD)
    run = runs_console.start(fulfil, new_order(customer))

    assert runs_console.result(runs_console.skip_time(run, timedelta(days=9, hours=1))) == "lost"

    assert charges_of(customer) == [("succeeded", 4000, 4000)]
    assert Product.objects.get().in_stock == 5


@pytest.mark.parametrize("decision", ["reject", "send_back"])
def test_a_large_order_is_not_charged_without_a_reviewers_yes(runs_console, decision):
    customer = customer_with(seed.GOOD)
    run = runs_console.start(fulfil, new_order(customer, price=300))

    getattr(runs_console, decision)(run, "The address is a car park.")

    assert Order.objects.get().status == "refused"
    assert (charges_of(customer), Product.objects.get().in_stock) == ([], 5)


def test_a_subscription_bills_each_month_until_the_customer_leaves(runs_console):
    customer = customer_with(seed.GOOD)
    plan = Subscription.objects.create(customer=customer, price=19)
    run = runs_console.start(subscription, {"subscription_id": plan.pk}, key=plan.start_key)
    assert runs_console.skip_time(run, timedelta(days=27)).turn == 1
    assert runs_console.skip_time(run, timedelta(days=5)).turn == 2

    for news in ("pay month 3", "pay month 3", "leave"):
        services.tell_subscription(plan, news)
    runs_console.skip_time(run, timedelta(days=400))

    assert Subscription.objects.get().status == "ended"
    assert [each.month for each in plan.payments.all()] == [1, 2, 3]
    assert charges_of(customer) == [("succeeded", 1900, 0)] * 3


@pytest.mark.parametrize("news", ["delivered", "lost"])
def test_no_fault_charges_or_ships_twice(drill, news):
    customers = []

    def reset():
        customers.append(customer_with(seed.DECLINED, seed.GOOD))
        return new_order(customers[-1])

    def observer():
        recalls = sum(each["recalled"] for each in carrier.parcels.values())
        made = [each for each in charges_of(customers[-1]) if each[0] == "succeeded"]
        return {"charges": made, "parcels": len(carrier.parcels), "recalls": recalls}

    drill(fulfil, sandbox=True, reset=reset, observer=observer, signals={news: None}).require_pass()
