"""Marked values in the stored form: {"$": "sealed", "v": CIPHERTEXT}.

The ciphertext holds the tagged value, and the marked values that it merely quotes, if it is not one
itself. So whoever reads it learns what to keep out of errors and logs.
"""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from ledger.common import encryption, redaction
from ledger.common.text import secret_in
from runs.authoring.sensitive import marked_fields
from runs.serialization.errors import Unstorable

_CONTAINERS = frozenset(
    {
        "instance",
        "dict",
        "tuple",
        "set",
        "frozenset",
        "results",
        "checked",
        "subclass",
        "registered",
    }
)
_BLOCK = 64
as_text = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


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
    return {"sealed": encryption.seal(typed)} if secret and typed is not None else typed


def unstash(kept: Any) -> str | None:
    return encryption.unseal(kept["sealed"]) if isinstance(kept, dict) else kept


def sealed(node: Any, quoted: list[str] | None = None) -> dict[str, str]:
    learn(node, quoted)
    text = json.dumps([node, quoted])
    # Padded, or the length would tell a yes from a no.
    return {"$": "sealed", "v": encryption.seal(text + " " * (-len(text) % _BLOCK))}


def private(node: Any) -> dict[str, str]:
    """Encrypted, though it is not marked: code that quotes it is left alone."""
    text = as_text(node)
    if name := secret_in(text):
        raise Unstorable(f"it holds the credential {name}; pass its handle instead")
    return sealed(node, redaction.values_in(text))


def opened(body: str) -> str:
    """The stored text inside a sealed value."""
    node, quoted = json.loads(encryption.unseal(body))
    learn(node, quoted)
    return as_text(node)


def learn(node: Any, quoted: list[str] | None = None) -> None:
    """Remember the marked values in a tagged value: those that it quotes, or else all of it."""
    found = list(texts(node)) if quoted is None else quoted
    for text in found:
        # The short parts of a larger value, such as a currency, say nothing of it.
        redaction.remember(text, alone=len(found) == 1 or quoted is not None)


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
            return node | {part: seal_quotes(node[part], top=tag == "instance") for part in parts}
        # The outermost keys are names of ours, which readers go by.
        if tag is None and (top or not redaction.values_in("\n".join(node))):
            return {key: seal_quotes(each) for key, each in node.items()}
    quoted = redaction.values_in(json.dumps(node)) or list(filter(redaction.is_short, texts(node)))
    return sealed(node, quoted) if quoted else node
