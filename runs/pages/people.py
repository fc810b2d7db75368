"""Who holds a role, for a sentence on a page."""

from dataclasses import dataclass
from typing import Any

from approvals import roles

NAMED = 5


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
