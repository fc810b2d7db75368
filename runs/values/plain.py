"""Values as plain JSON: for digests, which must not depend on classes, and for people."""

import dataclasses
import enum
import hashlib
import json
import math
from collections.abc import Mapping
from datetime import date, time, timedelta
from decimal import Decimal
from pathlib import PurePath
from typing import Any
from uuid import UUID

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from ledger.hidden import HIDDEN
from ledger.text import clean
from runs.authoring.secrets import Secret
from runs.values import marked, sealing
from runs.values.tagged import fields_of, learn, model_label


def _simpler(value: Any) -> Any:
    """One step from a value that JSON lacks towards one that it has."""
    if isinstance(value, Decimal | UUID | PurePath | timedelta | Secret):
        return str(value)
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, enum.Enum):
        return value.value
    if isinstance(value, BaseModel | Mapping):
        return dict(value)
    if (fields := fields_of(value)) is not None:
        return fields
    if isinstance(value, set | frozenset):
        return sorted(value, key=canonical)
    if isinstance(value, bytes | bytearray):
        return f"<{len(value)} bytes, sha256 {hashlib.sha256(value).hexdigest()}>"
    return _described(value)


def _described(value: Any) -> Any:
    if isinstance(value, range):
        return repr(value)
    if label := model_label(value):
        return f"<{label} {value.pk}>"
    # A client, a function or a connection is known by its kind alone.
    kind = f"<{getattr(value, '__name__', type(value).__name__)}>"
    if callable(value) or hasattr(value, "__next__"):
        return kind
    return to_jsonable_python(value, fallback=lambda _: kind)


_CANONICAL = json.JSONEncoder(sort_keys=True, separators=(", ", ": "), default=_simpler)


def _masked(value: Any) -> Any:
    """As `_simpler`, for people."""
    if isinstance(value, marked.Marked):
        learn(value.value)
        return HIDDEN
    simpler = _simpler(value)
    has_fields = isinstance(value, BaseModel) or dataclasses.is_dataclass(value)
    return marked.fields(value, simpler) if has_fields and isinstance(simpler, dict) else simpler


def plain(value: Any, *, hide: bool = False) -> Any:
    """The value in JSON's own types."""
    if isinstance(value, enum.Enum):
        return plain(value.value)
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, dict):
        return {str(plain(key)): plain(each, hide=hide) for key, each in value.items()}
    if isinstance(value, list | tuple):
        if hide and (fields := fields_of(value)):
            value = list(marked.fields(value, fields).values())
        return [plain(each, hide=hide) for each in value]
    return plain(_masked(value) if hide else _simpler(value), hide=hide)


def canonical(value: Any) -> str:
    """JSON text that is the same for equal values, in any process."""
    try:
        return _CANONICAL.encode(value)
    except TypeError:  # keys that JSON cannot write or sort
        return _CANONICAL.encode(plain(value))


def digest_text(text: str) -> str:
    return hashlib.sha256(text.encode("utf-8", "surrogatepass")).hexdigest()[:32]


def digest(value: Any) -> str:
    return digest_text(canonical(value))


def readable(stored: str | None, *, reveal: bool = False) -> Any:
    """Stored text as plain JSON data. It needs none of the classes and reads no rows.

    `reveal` opens marked values, for digests and never for people.
    """
    hook = _revealed if reveal else _bare
    return None if stored is None else plain(json.loads(stored, object_hook=hook))


def _revealed(node: dict[str, Any]) -> Any:
    if node.get("$") == "sealed" and "v" in node:
        return json.loads(marked.opened(node["v"]), object_hook=_revealed)
    return _bare(node)


def _bare(node: dict[str, Any]) -> Any:
    tag = node.get("$")
    if tag is None or "v" not in node:
        return node
    body = node["v"]
    match tag:
        case "dict":
            return {str(key): each for key, each in body}
        case "model":
            return json.loads(body)
        case "duration":
            return timedelta(*body)
        case "secret":
            return Secret(body)
        case "sealed":
            return sealing.placeholder(body)
        case "row":
            return f"<{node['c']} {body}>"
    return body


def shown(value: Any, limit: int = 2000) -> str:
    """A value on one line, for a person."""
    data = plain(value, hide=True)
    return clean(data if isinstance(data, str) else json.dumps(data, ensure_ascii=False), limit)
