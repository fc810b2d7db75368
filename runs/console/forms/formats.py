"""Checks the dates and times in a form's data, which a JSON schema only names."""

from collections.abc import Callable
from contextlib import suppress
from datetime import date, datetime, time
from typing import Any

from jsonschema import FormatChecker
from pydantic import TypeAdapter, ValidationError

_FORMATS: dict[str, tuple[Any, str]] = {
    "date-time": (datetime, "Enter a date and time, such as 2030-01-31T09:30:00Z"),
    "date": (date, "Enter a date, such as 2030-01-31"),
    "time": (time, "Enter a time, such as 09:30"),
}


def _check(kind: Any, advice: str) -> Callable[[object], bool]:
    adapter = TypeAdapter(kind)

    def check(value: object) -> bool:
        if not isinstance(value, str):
            return True
        # Pydantic takes a number for seconds since 1970, and whoever types 2030 means a year.
        if not _is_number(value):
            with suppress(ValidationError):
                adapter.validate_python(value)
                return True
        raise ValueError(advice)

    return check


def _is_number(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True


CHECKER = FormatChecker(formats=())
for _name, (_kind, _advice) in _FORMATS.items():
    CHECKER.checks(_name, raises=ValueError)(_check(_kind, _advice))
