"""Reads a stored value with a stand-in for each marked part, for code that words it for people."""

from typing import Any, Self

from ledger.common.redaction import HIDDEN
from runs.serialization.reader import Node, Reader


class Hidden(str):
    """Stays "<hidden>" when it is sliced, formatted as a number, or asked for a field."""

    __slots__ = ()

    def __format__(self, _: str) -> str:
        return HIDDEN

    def __getitem__(self, _: Any) -> Self:
        return self

    def __getattr__(self, name: str) -> Self:
        if name.startswith("_"):
            raise AttributeError(name)
        return self


MASK = Hidden(HIDDEN)


class _MaskingReader(Reader):
    def _value(self, node: Node) -> Any:
        if node.get("$") == "sealed":
            return MASK
        if "$" in node and node.get("state") is MASK:  # An object's private attributes.
            del node["state"]
        return super()._value(node)


def loads(text: str) -> Any:
    return _MaskingReader().read(text)
