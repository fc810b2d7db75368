"""A shop. It turns bad orders away and writes each down, so one that got this far would show."""

import re
import time
from pathlib import Path

from runsconsole.demo.sandbox.records import Record, RecordFile
from runsconsole.demo.sandbox.routing import Refusal, Reply, Request, Routes
from runsconsole.demo.sandbox.switchboard import Switchboard
from runsconsole.demo.sandbox.tokens import TokenGate

RESERVATION_SECONDS = 3600
_PRICE = re.compile(r"[0-9]+\.[0-9]{2}")


class Shop:
    def __init__(self, folder: Path) -> None:
        self._prices = RecordFile(folder / "prices.jsonl")
        self._reservations = RecordFile(folder / "reservations.jsonl")
        self._lapses = RecordFile(folder / "lapsed-reservations.jsonl")
        self._orders = RecordFile(folder / "orders.jsonl")
        self._refused = RecordFile(folder / "refused-orders.jsonl")
        self._faults = Switchboard()
        self._gate = TokenGate()

    def routes(self) -> Routes:
        return {
            ("GET", "/price"): self._quote,
            ("POST", "/reservations"): self._reserve,
            ("GET", "/reservations/lookup"): lambda asked: self._find(asked, self._reservations),
            ("GET", "/reservations/state"): self._state,
            ("POST", "/orders"): self._order,
            ("GET", "/orders/lookup"): lambda asked: self._find(asked, self._orders),
            # The shopkeeper's side.
            ("PUT", "/price"): self._set_price,
            ("POST", "/reservations/lapse"): self._lapse,
            ("GET", "/reservations"): lambda _: Reply(self._reservations.all()),
            ("GET", "/orders"): lambda _: Reply(self._orders.all()),
            ("GET", "/orders/refused"): lambda _: Reply(self._refused.all()),
            **self._faults.routes(),
            **self._gate.routes(),
        }

    def _quote(self, request: Request) -> Reply:
        self._gate.check(request)
        return Reply({"price": self._price(request.field("sku", str))})

    def _reserve(self, request: Request) -> Reply:
        self._gate.check(request)
        key, sku, quantity = request.key, request.field("sku", str), request.field("quantity", int)
        self._price(sku)
        if quantity < 1:
            raise Refusal(422, "Reserve 1 or more.")
        fields = {"sku": sku, "quantity": quantity, "until": time.time() + RESERVATION_SECONDS}
        return self._faults.write(sku, lambda: Reply(self._reservations.append(key, fields), 201))

    def _state(self, request: Request) -> Reply:
        self._gate.check(request)
        return Reply({"state": self._state_of(self._reservation(int(request.field("id", str))))})

    def _order(self, request: Request) -> Reply:
        try:
            self._gate.check(request)
            reservation = self._reservation(request.field("reservation", int))
            sku, price = reservation["sku"], self._price(reservation["sku"])
            if (state := self._state_of(reservation)) != "held":
                raise Refusal(422, f"The reservation is {state}.")
            if request.field("unit_price", str) != price:
                raise Refusal(422, f"The price is now {price}.")
        except Refusal as refusal:
            self._refused.append(request.key, {"why": str(refusal)})
            raise
        key = request.key
        fields = {"reservation": reservation["id"], "sku": sku, "unit_price": price}
        fields["quantity"] = reservation["quantity"]
        return self._faults.write(sku, lambda: Reply(self._orders.append(key, fields), 201))

    def _find(self, request: Request, records: RecordFile) -> Reply:
        self._gate.check(request)
        return self._faults.look_up(records.find(request.field("key", str)), "sku")

    def _set_price(self, request: Request) -> Reply:
        if not _PRICE.fullmatch(price := request.field("price", str)):
            raise Refusal(400, "A price is written as '12.50'.")
        return Reply(self._prices.append(request.field("sku", str), {"price": price}))

    def _lapse(self, request: Request) -> Reply:
        """Run out the time of every reservation of an article."""
        for reservation in self._reservations.all():
            if reservation["sku"] == request.field("sku", str):
                self._lapses.append(str(reservation["id"]), {})
        return Reply({})

    def _price(self, sku: str) -> str:
        if prices := [each["price"] for each in self._prices.all() if each["key"] == sku]:
            return str(prices[-1])
        raise Refusal(404, f"The shop does not sell {sku}.")

    def _reservation(self, number: int) -> Record:
        if found := self._reservations.numbered(number):
            return found
        raise Refusal(422, f"There is no reservation {number}.")

    def _state_of(self, reservation: Record) -> str:
        if any(order["reservation"] == reservation["id"] for order in self._orders.all()):
            return "used"
        lapsed = self._lapses.find(str(reservation["id"])) or reservation["until"] <= time.time()
        return "lapsed" if lapsed else "held"
