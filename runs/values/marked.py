"""Marked values in the stored form: {"$": "sealed", "v": CIPHERTEXT}.

The ciphertext holds the tagged value, and the marked values that it merely quotes, if it is not one
itself. So whoever reads it learns what to keep out of errors and logs.
"""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from ledger import hidden
from runs.authoring.sensitive import marked_fields
from runs.values import sealing

_CONTAINERS = frozenset({"object", "dict", "tuple", "set", "frozenset", "results"})


@dataclass(frozen=True)
class Marked:
    """Asks for a value to be stored encrypted. It is read back bare."""

    value: Any


def wrap(values: Mapping[str, Any], names: frozenset[str]) -> dict[str, Any]:
    return {
        name: Marked(value) if name in names and value is not None else value
        for name, value in values.items()
    }


def fields(owner: Any, values: dict[str, Any]) -> dict[str, Any]:
    cls: type = type(owner)
    return wrap(values, names) if (names := marked_fields(cls)) else values


def stash(typed: str | None, *, secret: bool) -> Any:
    """JSON that a person typed, as it is kept until a worker takes it."""
    return {"sealed": sealing.seal(typed)} if secret and typed is not None else typed


def unstash(kept: Any) -> str | None:
    return sealing.unseal(kept["sealed"]) if isinstance(kept, dict) else kept


def sealed(node: Any, quoted: list[str] | None = None) -> dict[str, str]:
    _learn(node, quoted)
    return {"$": "sealed", "v": sealing.seal(json.dumps([node, quoted]))}


def opened(body: str) -> str:
    """The stored text inside a sealed value."""
    node, quoted = json.loads(sealing.unseal(body))
    _learn(node, quoted)
    return json.dumps(node, separators=(",", ":"))


def _learn(node: Any, quoted: list[str] | None) -> None:
    for text in texts(node) if quoted is None else quoted:
        hidden.remember(text)


def texts(node: Any) -> Iterator[str]:
    """The leaves of a tagged value, as an error would quote them."""
    if isinstance(node, dict):
        if node.get("$") != "sealed":
            yield from texts(node["v"] if "$" in node else list(node.values()))
    elif isinstance(node, list):
        for each in node:
            yield from texts(each)
    elif node is not None:
        yield str(node)


def seal_quotes(node: Any, *, top: bool = False) -> Any:
    """Seal each part of a tagged value that quotes a marked one, though it bears no mark itself."""
    if isinstance(node, list):
        return [seal_quotes(each) for each in node]
    if isinstance(node, dict):
        tag = node.get("$")
        if tag == "sealed":
            return node
        if tag in _CONTAINERS:
            parts = [part for part in ("v", "skipped") if part in node]
            return node | {part: seal_quotes(node[part], top=tag == "object") for part in parts}
        # The outermost keys are names of ours, which readers go by.
        if tag is None and (top or not hidden.values_in("\n".join(node))):
            return {key: seal_quotes(each) for key, each in node.items()}
    quoted = hidden.values_in(json.dumps(node))
    return sealed(node, quoted) if quoted else node
