"""The first few of a list that may be long: rows, or the people who hold a role."""

from dataclasses import dataclass
from typing import Any

from django.db.models import QuerySet

from approvals import roles

NAMED = 5


@dataclass(frozen=True)
class First:
    rows: list[Any]
    has_more: bool


NOTHING = First([], has_more=False)


def first(rows: QuerySet[Any, Any], count: int) -> First:
    found = list(rows[: count + 1])
    return First(found[:count], len(found) > count)


@dataclass(frozen=True)
class Names:
    names: list[str]

    def without(self, user: Any) -> "Names":
        return Names([name for name in self.names if not user or name != user.get_username()])

    def __bool__(self) -> bool:
        return bool(self.names)

    def __str__(self) -> str:
        return ", ".join(self.names[:NAMED]) + (" and others" if len(self.names) > NAMED else "")


def names_with_role(role: str, workflow: str) -> Names:
    # One more than is named shows that there are others, and one more may be left out.
    return Names([user.get_username() for user in roles.holders(role, workflow)[: NAMED + 2]])
