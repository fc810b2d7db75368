"""The identity provider's side."""

import secrets
from pathlib import Path
from typing import Any

from runsconsole.demo.sandbox.client import ServiceClient

CUSTOMER = "customer-4711"


class Provider(ServiceClient):
    def __init__(self, sandbox: str) -> None:
        super().__init__(sandbox, "identity")

    def enrol(self, *, verified: bool = True) -> None:
        """Give the customer two new sessions, and say how their next check ends."""
        sessions = [f"{device}-{secrets.token_hex(3)}" for device in ("laptop", "phone")]
        account = {"customer": CUSTOMER, "verified": verified, "sessions": sessions}
        self._control("PUT", "/account", json=account)


def set_up(sandbox: str, folder: Path) -> dict[str, Any]:
    with Provider(sandbox) as provider:
        provider.enrol()
    return {"customer": CUSTOMER, "channel": "email"}
