"""Orders through the real shop, counted at the payment provider, the carrier and the shelves."""

import random
from collections import Counter

import pytest

from tests.system.shop.site import Shop
from tests.system.shop.trade import GRINDER, MACHINE, Plan, Trade

ONE_OF_EACH = [
    Plan(copies=3),
    Plan("backup-card", early=True, copies=2),
    Plan("no-funds"),
    Plan("backup-card", news="lost"),
    Plan(extra=GRINDER),
    Plan(extra=MACHINE),
    Plan(extra=MACHINE, verdict="reject"),
    Plan(cancel="while it waits"),
    Plan(cancel="at once"),
    Plan("backup-card", cancel="with the webhook"),
]


def cents(amount):
    return round(amount * 100)


def check_the_money(shop, orders):
    charges = shop.at_stripe("charges")
    made = {each["id"]: each for each in charges if each["status"] == "succeeded"}
    refunds = shop.at_stripe("refunds")
    net = Counter()
    for each in made.values():
        net[each["description"]] += each["amount"]
    for each in refunds:
        net[made[each["charge"]]["description"]] -= each["amount"]
    paid = {f"Order {pk}": cents(total) for pk, status, total in orders if status == "delivered"}
    assert {order: amount for order, amount in net.items() if amount} == paid
    assert len({each["description"] for each in made.values()}) == len(made)
    kept = sorted(made.keys() - {each["charge"] for each in refunds})
    recorded = shop.query("SELECT charge_id FROM shop_payment WHERE NOT refunded")
    assert sorted(charge for (charge,) in recorded) == kept
    return {
        "charges": len(made),
        "declines": len(charges) - len(made),
        "refunds": len(refunds),
        "cents kept": sum(paid.values()),
    }


def check_the_goods(trade, delivered):
    shop, stock = trade.shop, Counter(trade.first_stock)
    for order, product, count in shop.query("SELECT order_id, product_id, quantity FROM shop_line"):
        stock[product] -= count * (order in delivered)
    assert dict(shop.query("SELECT id, in_stock FROM shop_product")) == dict(stock)
    parcels = shop.parcels()
    assert sorted(each["order"] for each in parcels if not each["recalled"]) == delivered
    assert len({each["order"] for each in parcels}) == len(parcels)
    assert {each["recalled"] for each in parcels} <= {0, 1}
    invoices = shop.query("SELECT order_id FROM shop_invoice WHERE NOT void ORDER BY order_id")
    assert [order for (order,) in invoices] == delivered
    return {"parcels": len(parcels)}


def check(trade):
    shop = trade.shop
    orders = shop.query("SELECT id, status, total FROM shop_order ORDER BY id")
    assert len(orders) == trade.total
    for pk, status, _ in orders:
        plan = trade.plans[pk]
        allowed = plan.if_not_cancelled | ({"cancelled"} if pk in trade.cancelled else set())
        if pk in trade.cancelled and plan.cancel == "while it waits" and not plan.early:
            allowed = {"cancelled"}
        assert status in allowed, (pk, plan)
    states = {state for (state,) in shop.query("SELECT to_state FROM runsconsole_audit_event")}
    assert not states & {"blocked", "partial_complete"}
    asked = shop.query(
        "SELECT r.start_key FROM runsconsole_approval JOIN runsconsole_run r USING (ledger_id)"
    )
    large = Counter(f"order-{pk}" for pk, _, total in orders if total > 500)
    assert Counter(key for (key,) in asked) <= large
    assert shop.query("SELECT id FROM runsconsole_run WHERE needs_person_since IS NOT NULL") == []
    assert len(trade.killed) == trade.kills
    figures = {
        **Counter(status for _, status, _ in orders),
        **check_the_money(shop, orders),
        **check_the_goods(trade, [pk for pk, status, _ in orders if status == "delivered"]),
        "reviews": len(asked),
        "webhooks": trade.answers.total(),
        "early": sum(plan.early for plan in trade.plans.values()),
        "kills": len(trade.killed),
    }
    kinds = shop.query("SELECT kind, count(*) FROM runsconsole_audit_event GROUP BY kind")
    print(figures, "Events:", dict(kinds))
    return figures


def test_an_order_of_each_kind_and_a_kill(tmp_path):
    with Shop(tmp_path) as shop:
        figures = check(Trade(shop.serve(), ONE_OF_EACH, kills=1).play())

    assert {"delivered", "lost", "unpaid", "refused", "sold_out", "cancelled"} <= figures.keys()


@pytest.mark.long
@pytest.mark.timeout(3600)
@pytest.mark.parametrize("database", ["sqlite", "postgres"])
def test_500_orders_and_50_kills(tmp_path, request, database):
    url = request.getfixturevalue("postgres").create_database() if database == "postgres" else None
    rng = random.Random(1)
    with Shop(tmp_path, database_url=url) as shop:
        shop.serve("--workers", "2")
        check(Trade(shop, [Plan.drawn(rng) for _ in range(500)], kills=50).play())
