"""Names the writes that a rollback, a saga or a cancel has left."""

from collections import Counter
from collections.abc import Iterable

from ledger.common.text import NAMED, listing
from ledger.models.effect import EffectQuerySet


def named(effects: Iterable[EffectQuerySet], count: int = 0) -> str:
    """The first few, newest first. Child runs often give theirs one name, which is said once."""
    found, first = 0, list[str]()
    for rows in effects:
        found += rows.count()
        first += map(str, rows.order_by("ledger", "-seq")[: NAMED - len(first)])
    names = Counter(first)
    more = max(count, found) - len(first)
    return listing(
        (f"{n} of {name}" if n > 1 else name for name, n in names.items()), len(names) + more
    )


def in_words(in_place: str, in_doubt: str) -> str:
    lists = {"Still in place": in_place, "May be in place": in_doubt}
    return " ".join(f"{what}: {names}." for what, names in lists.items() if names)
