"""Inputs, arguments and results in words and fields, for people who do not read JSON."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import Any

from ledger.common.text import clean, counted
from runs.serialization.plain import readable

MAX_READ = 200_000
FIELDS, FIELD_LENGTH, ENTRIES, DEPTH = 20, 600, 8, 3
TOO_LONG = "Too long to show here."
_HTTP_RESULT = {"status", "headers", "text", "complete"}


@dataclass(frozen=True)
class Fields:
    rows: list[tuple[str, str]]
    """A value that has no fields is one row with an empty name."""
    more: int = 0

    def __bool__(self) -> bool:
        return bool(self.rows)


def fields_of(stored: str | None) -> Fields:
    if stored and len(stored) > MAX_READ:
        return Fields([("", TOO_LONG)])
    return fields(readable(stored or None))


def fields(value: Any) -> Fields:
    leaves = _leaves("", value, DEPTH)
    rows = [(clean(name, 100), in_words(v, FIELD_LENGTH)) for name, v in islice(leaves, FIELDS)]
    return Fields(rows, sum(1 for _ in leaves))


def brief_of(stored: str | None, limit: int = 160) -> str:
    """A stored value on one line, with an ellipsis if it was cut."""
    if stored and len(stored) > MAX_READ:
        return TOO_LONG
    value = readable(stored or None)
    return "" if value is None else in_words(value, limit)


def in_words(value: Any, limit: int) -> str:
    return clean(_words(value, DEPTH), limit)


def _words(value: Any, depth: int) -> str:
    value = _opened(value)
    if isinstance(value, bool):
        return "yes" if value else "no"
    if not isinstance(value, dict | list):
        return "none" if value is None else str(value) or "empty"
    if not value:
        return "none"
    if not depth:
        return counted(len(value), "entry", "entries")
    if isinstance(value, dict):
        entries = [(name, each) for name, each in value.items() if each is not None]
        parts = [f"{_label(name)}: {_part(each, depth)}" for name, each in entries[:ENTRIES]]
        more = len(entries) - len(parts)
    else:
        parts = [_part(each, depth) for each in value[:ENTRIES]]
        more = len(value) - len(parts)
    return (", ".join(parts) or "none") + (f" and {more:,} more" if more else "")


def _part(value: Any, depth: int) -> str:
    text = _words(value, depth - 1)
    return f"({text})" if isinstance(value, dict | list) and ", " in text else text


def _leaves(name: str, value: Any, depth: int) -> Iterator[tuple[str, Any]]:
    value = _opened(value)
    if isinstance(value, dict) and value and depth:
        for key, each in value.items():
            yield from _leaves(f"{name} / {_label(key)}" if name else _label(key), each, depth - 1)
    elif value is not None and (name or value != {}):
        yield name, value


def _opened(value: Any) -> Any:
    """For an HTTP result, its body. Any other value is returned as it is."""
    if not (isinstance(value, dict) and value.keys() == _HTTP_RESULT):
        return value
    body = value["text"]
    with suppress(TypeError, ValueError, RecursionError):
        body = json.loads(body, parse_float=str)  # so that 12.50 keeps its digits
    said = body if isinstance(body, dict) else {"reply": None if body == "" else body}
    return said | {"HTTP status": value["status"]} | ({} if value["complete"] else {"cut": True})


def _label(name: str) -> str:
    return name.replace("_", " ") if name.isidentifier() and name.islower() else name
