"""The shopkeeper's side."""

import secrets
from pathlib import Path
from typing import Any

from runs.authoring import credentials
from runsconsole.demo.sandbox.client import ServiceClient
from runsconsole.demo.scenarios.purchase.workflow import TOKEN_NAME

SKU = "monitor-27"


class Shopkeeper(ServiceClient):
    def __init__(self, sandbox: str) -> None:
        super().__init__(sandbox, "shop")

    def set_price(self, price: str) -> None:
        self._control("PUT", "/price", json={"sku": SKU, "price": price})

    def lapse_reservations(self) -> None:
        self._control("POST", "/reservations/lapse", json={"sku": SKU})

    def expire_token(self) -> None:
        self.require_token(secrets.token_urlsafe())

    def renew_token(self) -> None:
        self.require_token(token := secrets.token_urlsafe())
        credentials.put(TOKEN_NAME, token)


def set_up(sandbox: str, folder: Path) -> dict[str, Any]:
    """The token is stored as a credential."""
    with Shopkeeper(sandbox) as shop:
        shop.set_price("249.00")
        shop.renew_token()
    return {"sku": SKU, "quantity": 12}
