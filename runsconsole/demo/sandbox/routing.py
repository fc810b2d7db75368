"""What a sandbox service is made of: a table of routes that take and give JSON."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from email.message import Message
from typing import Any, Protocol, TypeVar

T = TypeVar("T")


class Refusal(Exception):
    """Answer with this status and message."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class HangUp(Exception):
    """Close the connection without an answer."""


@dataclass(frozen=True)
class Request:
    headers: Message
    query: dict[str, str]
    body: dict[str, Any]

    @property
    def key(self) -> str:
        """The Idempotency-Key, whether it came quoted or bare."""
        key = self.headers.get("Idempotency-Key", "").strip()
        if not key:
            raise Refusal(400, "The Idempotency-Key header is missing.")
        return str(json.loads(key)) if key.startswith('"') else key

    def field(self, name: str, kind: type[T], default: T | None = None) -> T:
        """A value from the body or the query, required unless it has a default."""
        value = self.body.get(name, self.query.get(name))
        if value is None:
            value = default
        if kind is float and isinstance(value, int):
            value = float(value)
        if not isinstance(value, kind):
            raise Refusal(400, f"{name} must be given as {kind.__name__}.")
        return value


@dataclass(frozen=True)
class Reply:
    body: object
    status: int = 200
    as_events: bool = False
    """The body is a list, to be sent as server-sent events."""


Routes = dict[tuple[str, str], Callable[[Request], Reply]]
"""Handlers by method and path."""


class Service(Protocol):
    def routes(self) -> Routes: ...


def mount(prefix: str, routes: Routes) -> Routes:
    return {(method, f"/{prefix}{path}"): handler for (method, path), handler in routes.items()}
