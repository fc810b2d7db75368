"""How the example workflows reach the sandbox. In a copy, this is where your own services go.

Addresses are configuration, not input: a run may outlive one, and whoever starts a run must not
be able to send its credentials elsewhere.
"""

import ssl
from typing import Any

import httpx

from runsconsole import Hold, NotSent, Retryable, Secret
from runsconsole.demo.sandbox.locating import sandbox_address
from runsconsole.effects.http import HttpResult, new_client

address = sandbox_address
# The sandbox is plain HTTP on loopback: it needs no proxy, and no certificates to be loaded.
client = new_client(timeout=30, trust_env=False, verify=ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT))


def read(path: str, token: Secret | None = None, **query: str | int) -> Any:
    """A GET for a step or a probe, which tells the engine what kind of failure it met."""
    headers = {"Authorization": f"Bearer {token.reveal()}"} if token else {}
    response = client.get(address() + path, params=query, headers=headers)
    if response.status_code == 401 and token:
        raise token.refused()
    if response.is_server_error:
        raise Retryable(response.json()["error"])
    if response.is_error:
        raise Hold(response.json()["error"])
    return response.json()


def has_record(reply: HttpResult) -> bool:
    """A lookup answers with the write's record, or with null."""
    return reply.json() is not None


def port_of(service: str) -> int:
    """Where the CalDAV or the mail server listens. An effect asks this before it sends anything."""
    try:
        return int(read(f"/{service}/port"))
    except (httpx.HTTPError, Retryable, Hold) as error:
        raise NotSent(f"The {service} server cannot be found: {error}") from None
