"""The first rows of a list that may be long."""

from dataclasses import dataclass
from typing import Any

from django.db.models import QuerySet


@dataclass(frozen=True)
class First:
    rows: list[Any]
    has_more: bool


def first(rows: QuerySet[Any, Any], count: int) -> First:
    found = list(rows[: count + 1])
    return First(found[:count], len(found) > count)
