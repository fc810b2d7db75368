"""Pages of a long list, which is counted only some way past the page that is shown."""

from functools import cached_property
from typing import Any

from django.core.paginator import Paginator
from django.db.models import QuerySet

COUNTED = 10_000


class MoreThan(int):
    """One more than a limit. The admin's templates write it as that limit, with a plus."""

    def __str__(self) -> str:
        return f"{self - 1:,}+"


class OpenEndedPaginator(Paginator):  # type: ignore[type-arg]
    def __init__(self, rows: QuerySet[Any], per_page: int, shown: str) -> None:
        super().__init__(rows, per_page)
        self._rows = rows.order_by().values("pk")
        before = (int(shown) - 1) * per_page if shown.isdecimal() and len(shown) < 12 else 0
        self._limit = (max(before, 0) // COUNTED + 1) * COUNTED

    @cached_property
    def count(self) -> int:
        """The row past the limit makes one more page, on which the counting goes further."""
        found = self._rows[: self._limit + 1].count()
        return MoreThan(found) if found > self._limit else found
