"""The stored forms of values that have no parts: amounts, times, ids and the like."""

import base64
import re
from collections.abc import Callable
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from functools import lru_cache
from pathlib import Path, PurePath
from typing import Any
from uuid import UUID
from zoneinfo import ZoneInfo

from pydantic import PydanticUserError, TypeAdapter

from runs.authoring.secrets import Secret


def _base64(value: bytes) -> str:
    return base64.b64encode(value).decode()


def _duration(value: timedelta) -> list[int]:
    return [value.days, value.seconds, value.microseconds]


def _offset(value: timezone) -> list[Any]:
    offset, *name = value.__getinitargs__()  # type: ignore[attr-defined]
    return [_duration(offset), *name]


_stored_paths: dict[PurePath, Path] = {}
_local_paths: dict[Path, Path] = {}


def relocate(stored: Path, local: Path) -> None:
    """This process has a file elsewhere than its records say. They keep the one path, since calls
    are compared by their arguments on other hosts too."""
    _stored_paths[local], _local_paths[stored] = stored, local


def stored_path(path: PurePath) -> str:
    return str(_stored_paths.get(path, path))


def _local_path(stored: str) -> Path:
    path = Path(stored)
    return _local_paths.get(path, path)


_FORMS: dict[str, tuple[type, Callable[[Any], Any], Callable[[Any], Any]]] = {
    "decimal": (Decimal, Decimal.__str__, Decimal),
    "datetime": (datetime, datetime.isoformat, datetime.fromisoformat),
    "date": (date, date.isoformat, date.fromisoformat),
    "time": (time, time.isoformat, time.fromisoformat),
    "duration": (timedelta, _duration, lambda v: timedelta(*v)),
    "zone": (ZoneInfo, lambda v: v.key, ZoneInfo),
    "offset": (timezone, _offset, lambda v: timezone(timedelta(*v[0]), *v[1:])),
    "uuid": (UUID, str, UUID),
    "path": (type(Path()), stored_path, _local_path),
    "bytes": (bytes, _base64, base64.b64decode),
    "bytearray": (bytearray, _base64, lambda v: bytearray(base64.b64decode(v))),
    "complex": (complex, repr, complex),
    "range": (range, lambda v: [v.start, v.stop, v.step], lambda v: range(*v)),
    "secret": (Secret, lambda v: v.name, Secret),
}
WRITERS = {kind: (tag, write) for tag, (kind, write, _) in _FORMS.items()}
READERS: dict[str, Callable[[Any], Any]] = {tag: read for tag, (_, _, read) in _FORMS.items()} | {
    "pattern": lambda v: re.compile(*v)
}


@lru_cache(maxsize=512)
def parser_of(cls: type) -> TypeAdapter[Any] | None:
    """For a class that pydantic writes as JSON and parses again: a URL, an address, a fraction."""
    try:
        return TypeAdapter(cls)
    except PydanticUserError:
        return None


def as_json(value: Any) -> str | None:
    """What pydantic writes of a value, if parsing that gives the same value."""
    cls: Any = type(value)
    if (parser := parser_of(cls)) is None:
        return None
    try:
        text = parser.dump_json(value, round_trip=True, warnings="error")
        again = parser.validate_json(text)
        compares = cls.__eq__ is not object.__eq__
        same = again == value if compares else parser.dump_json(again, round_trip=True) == text
    except Exception:
        return None
    return text.decode() if same and type(again) is cls else None
