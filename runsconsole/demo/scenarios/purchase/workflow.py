"""The workflow. What the purchase rests on is assumed, so it is checked again after the wait."""

from dataclasses import dataclass
from decimal import Decimal

from pydantic import PositiveInt

from runsconsole import Context, Hold, Secret, workflow
from runsconsole.demo.scenarios import services
from runsconsole.effects import http_effect

TOKEN_NAME = "shop-token"  # noqa: S105

reserve = http_effect(
    "Reserve stock",
    describe="Reserve {quantity} of {sku}",
    base_url=services.address,
    client=services.client,
    url="/shop/reservations",
    lookup="/shop/reservations/lookup?key={key}",
    found=services.has_record,
)
buy = http_effect(
    "Place order",
    describe="Order {quantity} of {sku} for {total}",
    base_url=services.address,
    client=services.client,
    url="/shop/orders",
    lookup="/shop/orders/lookup?key={key}",
    found=services.has_record,
    approval=True,
)


@dataclass(frozen=True)
class Order:
    number: int
    total: Decimal


@workflow(
    "purchase",
    title="Buy {quantity} of {sku}",
    outline=["Reserve", "Buy"],
    rules=["max_total"],
    budgets={"reservations": 3},
)
def purchase(
    run: Context, sku: str, quantity: PositiveInt = 1, max_total: Decimal = Decimal(5000)
) -> Order:
    """Reserve an article, and buy it once a reviewer has approved the price."""
    token = run.secret(TOKEN_NAME)
    price: Decimal = run.assume("price", current_price, sku, token, until="Buy")
    total = price * quantity
    if total > max_total:
        raise Hold(f"{quantity} at {price} come to {total}, over the max_total of {max_total}.")

    # When a reservation has lapsed, `refresh` leads round this loop again. The budget ends it.
    while True:
        run.spend("reservations", 1)
        wanted = {"sku": sku, "quantity": quantity}
        reservation = run.effect("Reserve", reserve, wanted, credential=token).json()["id"]
        if run.assume("reservation", state_of, reservation, token, until="Buy") == "held":
            break

    # The approval covers exactly these arguments: it cannot buy at another price.
    order = wanted | {"reservation": reservation, "unit_price": price, "total": total}
    # A reservation that lapsed earlier is no part of what the reviewer approves.
    current = run.resting_on("price", "reservation")
    return Order(current.effect("Buy", buy, order, credential=token).json()["id"], total)


def current_price(sku: str, token: Secret) -> Decimal:
    return Decimal(services.read("/shop/price", token, sku=sku)["price"])


def state_of(reservation: int, token: Secret) -> str:
    return str(services.read("/shop/reservations/state", token, id=reservation)["state"])
