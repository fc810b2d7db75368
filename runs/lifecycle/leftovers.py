"""Names the writes that a rollback, a saga or a cancel has left."""

from collections import Counter
from collections.abc import Iterable

from ledger.common.text import listing
from ledger.models import Effect


def named(first: Iterable[Effect], count: int) -> str:
    """The first few of so many. Child runs often give theirs one name, which is said once."""
    names = Counter(map(str, first))
    more = count - names.total()
    return listing(
        (f"{n} of {name}" if n > 1 else name for name, n in names.items()), len(names) + more
    )


def in_words(in_place: str, in_doubt: str) -> str:
    lists = {"Still in place": in_place, "May be in place": in_doubt}
    return " ".join(f"{what}: {names}." for what, names in lists.items() if names)
