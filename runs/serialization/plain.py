"""Values as plain JSON: for digests, which must not depend on classes, and for people."""

import base64
import dataclasses
import enum
import hashlib
import json
import math
import re
from collections import deque
from collections.abc import Callable, Mapping
from datetime import date, time, timedelta, timezone
from decimal import Decimal
from json.encoder import encode_basestring_ascii
from pathlib import PurePath
from typing import Any
from uuid import UUID
from zoneinfo import ZoneInfo

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from ledger.common import encryption, redaction
from ledger.common.redaction import HIDDEN
from ledger.common.text import clean
from runs.authoring.secrets import Secret
from runs.serialization import (
    digests,
    marked,
    registry,
    row_changes,
    rows,
    scalars,
    sets,
)
from runs.serialization.objects import fields_of, model_fields_of
from runs.serialization.tagged import learn, marked_in
from runs.serialization.writer import Writer


def _simpler(value: Any) -> Any:
    """One step from a value that JSON lacks towards one that it has."""
    if registration := registry.of(type(value)):
        return registration.dump(value)
    if isinstance(value, Decimal | UUID | timedelta | Secret):
        return str(value)
    if isinstance(value, PurePath):
        return scalars.stored_path(value)
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, enum.Enum):
        return value.value
    if isinstance(value, BaseModel) and not digests.current().format_1:
        return model_fields_of(value)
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
    if label := rows.label_of(value):
        return f"<{label} {value.pk}>"
    # A client, a function or a connection is known by its kind alone.
    kind = f"<{getattr(value, '__name__', type(value).__name__)}>"
    if callable(value) or hasattr(value, "__next__"):
        return kind
    if digests.current().format_1:
        return to_jsonable_python(value, fallback=lambda _: kind)
    if isinstance(value, deque):
        return list(value)
    return to_jsonable_python(value, fallback=lambda each: _parsed(each) or kind)


def _parsed(value: Any) -> Any:
    return str(value) if type(value) in (ZoneInfo, timezone) else scalars.as_json(value)


def _compared(value: Any) -> Any:
    """As `_simpler`, for digests. The text is also kept, to show how arguments have changed."""
    scheme = digests.current()
    if scheme.key and isinstance(value, bytes | bytearray):
        return f"<{len(value)} bytes, digest {scheme.of_bytes(bytes(value))}>"
    # As it was recorded, since what a step does to a row does not happen again on a resume.
    if scheme.key and (label := rows.label_of(value)) and (fields := rows.recorded(value)):
        if edits := row_changes.edits(value):
            fields += canonical(edits)
        return f"<{label} {value.pk}, digest {scheme.of_secret(fields)}>"
    return _simpler(value)


def _encoder(simpler: Callable[[Any], Any]) -> json.JSONEncoder:
    return json.JSONEncoder(sort_keys=True, separators=(", ", ": "), default=simpler)


_KIND = re.compile(r'"<(?!hidden>)<?\w+>?>"')
_CANONICAL = _encoder(_compared)
_WRITTEN: dict[type, Callable[[Any], str]] = {int: repr, str: encode_basestring_ascii}


def _masked(value: Any) -> Any:
    """As `_simpler`, for people."""
    if isinstance(value, marked.Marked):
        learn(value.value)
        return HIDDEN
    simpler = _simpler(value)
    if isinstance(value, bytes | bytearray) and _is_marked(base64.b64encode(value).decode()):
        return HIDDEN
    has_fields = isinstance(value, BaseModel) or dataclasses.is_dataclass(value)
    return marked.fields(value, simpler) if has_fields and isinstance(simpler, dict) else simpler


def _is_marked(text: str) -> bool:
    return redaction.is_known(text) or redaction.is_short(text)


def plain(value: Any, *, hide: bool = False) -> Any:
    """The value in JSON's own types."""
    return _plain(value, _masked if hide else _simpler)


def _plain(value: Any, simpler: Callable[[Any], Any]) -> Any:
    if isinstance(value, enum.Enum):
        return plain(value.value)
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, dict):
        return {str(plain(key)): _plain(each, simpler) for key, each in value.items()}
    if isinstance(value, list | tuple):
        if simpler is _masked and (fields := fields_of(value)):
            value = list(marked.fields(value, fields).values())
        return [_plain(each, simpler) for each in value]
    return _plain(simpler(value), simpler)


def canonical(value: Any) -> str:
    """JSON text that is the same for equal values, in any process."""
    if type(value) is tuple and _WRITTEN.keys() >= set(map(type, value)):  # The usual arguments.
        return f"[{', '.join([_WRITTEN[type(each)](each) for each in value])}]"
    try:
        return _CANONICAL.encode(value)
    except TypeError:  # keys that JSON cannot write or sort
        return _CANONICAL.encode(_plain(value, _compared))


def with_amounts(value: Any, write: Callable[[Decimal], Any]) -> tuple[Any, bool]:
    """A value as a digest sees it but with each `Decimal` rewritten, and whether it has any."""
    found = False

    def simpler(each: Any) -> Any:
        nonlocal found
        if not isinstance(each, Decimal):
            return _compared(each)
        found = True
        return write(each)

    return _plain(value, simpler), found


def digest_text(text: str) -> str:
    return digests.current().of_text(text)


def digest(value: Any, scheme: digests.Scheme | None = None) -> str:
    """By default with the key of the run whose pass this is. Outside a pass there is none."""
    if scheme is None:
        return digests.current().of_text(canonical(value))
    with digests.using(scheme):
        return scheme.of_text(canonical(value))


def without_marked(arguments: Any, text: str) -> str:
    """The canonical text of a call's arguments, as it may be stored and shown."""
    # Only an object or a named tuple has marked fields, and neither is written without these.
    has_marks = ("{" in text or "[" in text[1:]) and marked_in(arguments)
    if has_marks or redaction.may_be_in(text):
        return canonical(_without_short(plain(arguments, hide=True)))
    return text


def has_opaque(arguments: str) -> bool:
    """Whether canonical text has an object that counts by its kind alone, such as <Client>."""
    return _KIND.search(arguments) is not None


def _without_short(data: Any) -> Any:
    if isinstance(data, dict):
        return {key: _without_short(each) for key, each in data.items()}
    if isinstance(data, list):
        return [_without_short(each) for each in data]
    return HIDDEN if redaction.is_short(str(data)) else data


def row_contents(value: Any) -> list[str]:
    """A digest of the fields that each Django row in a value has now. Format 1 had none."""
    found: list[str] = []

    def simpler(each: Any) -> Any:
        if rows.label_of(each):
            fields = canonical(rows.fields_of(each, Writer().node))
            found.append(digests.current().of_secret(fields))
        return _simpler(each)

    if not digests.current().format_1:
        _plain(value, simpler)
    return sorted(found)


def readable(stored: str | None, *, reveal: bool = False) -> Any:
    """Stored text as plain JSON data. It needs none of the classes and reads no rows.

    `reveal` opens marked values, for digests and never for people.
    """
    hook = _revealed if reveal else _bare
    return None if stored is None else plain(json.loads(stored, object_hook=hook))


def is_encrypted(stored: str) -> bool:
    """Whether `reveal` may make a difference."""
    return '"sealed"' in stored or '"row"' in stored


def _revealed(node: dict[str, Any]) -> Any:
    if node.get("$") == "sealed" and "v" in node:
        return json.loads(marked.opened(node["v"]), object_hook=_revealed)
    if node.get("$") == "row" and "fields" in node and digests.current().key:
        fields = json.loads(encryption.unseal(node["fields"]), object_hook=_revealed)
        return {name: each[0] for name, each in fields.items()}
    return _bare(node)


def _bare(node: dict[str, Any]) -> Any:
    tag = node.get("$")
    if tag is None or "v" not in node:
        return node
    body = node["v"]
    match tag:
        case "dict":
            return {str(key): each for key, each in body}
        case "model" | "parsed":
            return json.loads(body)
        case "duration":
            return timedelta(*body)
        case "secret":
            return Secret(body)
        case "sealed":
            return encryption.placeholder(body)
        case "row":
            return f"<{node['c']} {body}>"
    return body


def shown(value: Any, limit: int = 2000) -> str:
    """A value on one line, for a person."""
    data = plain(value, hide=True)
    return clean(data if isinstance(data, str) else json.dumps(data, ensure_ascii=False), limit)


sets.Ordered.text_of = canonical
