"""A bearer token that a service can be told to require, change or drop while it runs."""

import hmac

from runsconsole.demo.sandbox.routing import Refusal, Reply, Request, Routes


class TokenGate:
    def __init__(self) -> None:
        self._token = ""

    def routes(self) -> Routes:
        return {("PUT", "/token"): self._set}

    def check(self, request: Request) -> None:
        token, given = self._token, request.headers.get("Authorization", "")
        if token and not hmac.compare_digest(given.encode(), f"Bearer {token}".encode()):
            raise Refusal(401, "The token is missing or has expired.")

    def _set(self, request: Request) -> Reply:
        self._token = request.field("token", str, "")
        return Reply({})
