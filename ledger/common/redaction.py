"""The marked values that the code at hand has met, so that text which quotes one can be mended.

They are known for one pass and no longer: what one run marks never changes another's records.
"""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from urllib.parse import quote, quote_plus

HIDDEN = "<hidden>"
# Shorter values would match ordinary words and numbers.
MIN_LENGTH = 6
# A value from this length is still known where it stands alone, as a PIN does in an argument.
MIN_ALONE = 3
_FEW = 64


class Known:
    """Only ever added to, so parallel items share it without a lock."""

    def __init__(self) -> None:
        self.values: dict[str, str] = {}
        """Each spelling, with the value that it spells."""
        self.short: set[str] = set()
        self._lengths: dict[str, dict[int, None]] = {}

    def add(self, value: str) -> None:
        if len(value) >= MIN_LENGTH and value not in self.values:
            raw = value.encode("utf-8", "replace")
            spellings = (json.dumps(value)[1:-1], json.dumps(value, ensure_ascii=False)[1:-1])
            for each in (*spellings, repr(value)[1:-1], quote(raw), quote_plus(raw), value):
                self._lengths.setdefault(each[:MIN_LENGTH], {})[len(each)] = None
                self.values[each] = value

    def found_in(self, text: str) -> list[str]:
        """The spellings in the text, longest first. A batch may know a hundred thousand."""
        if len(self.values) <= _FEW:
            found = {each for each in list(self.values) if each in text}
        else:
            found = {
                part
                for at in range(len(text))
                if (lengths := self._lengths.get(text[at : at + MIN_LENGTH]))
                for length in list(lengths)
                if (part := text[at : at + length]) in self.values
            }
        return sorted(found, key=lambda each: (-len(each), each))

    def mend(self, text: str) -> str:
        for spelling in self.found_in(text) if self.values else ():
            text = text.replace(spelling, HIDDEN)
        return text


_known: ContextVar[Known | None] = ContextVar("hidden", default=None)
_under_way: dict[object, Known] = {}


@contextmanager
def hiding(*, afresh: bool = True) -> Iterator[None]:
    known, entry = Known() if afresh else _known.get() or Known(), object()
    token, _under_way[entry] = _known.set(known), known
    try:
        yield
    finally:
        del _under_way[entry]
        _known.reset(token)


def remember(value: str, *, alone: bool = False) -> None:
    """`alone` says that it is a whole marked value, and not one part among several."""
    if known := _known.get():
        known.add(value)
        if alone and MIN_ALONE <= len(value) < MIN_LENGTH and value not in ("True", "False"):
            known.short.add(value)


def is_short(text: str) -> bool:
    """Whether it is a marked value that is too short to be looked for inside other text."""
    return bool((known := _known.get()) and text in known.short)


def may_be_in(text: str) -> bool:
    """Whether JSON text quotes a marked value, or may have a short one as a value of its own."""
    known = _known.get()
    if not (known and (known.values or known.short)):
        return False
    return bool(known.short or known.found_in(text))


def knows_any() -> bool:
    """Whether this pass, or another that is under way in the process, has met a marked value."""
    return any(known.values for known in _of_all_passes())


def spellings() -> list[str]:
    return list(known.values) if (known := _known.get()) else []


def is_known(text: str) -> bool:
    return bool((known := _known.get()) and text in known.values)


def values_in(text: str) -> list[str]:
    known = _known.get()
    if not (known and known.values):
        return []
    return sorted({known.values[each] for each in known.found_in(text)})


def mend(text: str) -> str:
    return known.mend(text) if (known := _known.get()) else text


def mend_short(text: str) -> str:
    """Hide each short marked value that stands as a word. It may hide an innocent number too."""
    if not ((known := _known.get()) and known.short):
        return text
    parts = {text[at : at + n] for n in range(MIN_ALONE, MIN_LENGTH) for at in range(len(text))}
    for value in sorted(parts & known.short, key=len, reverse=True):
        text = re.sub(rf"(?<![^\W_]){re.escape(value)}(?![^\W_])", HIDDEN, text)
    return text


def mend_for_all_passes(text: str) -> str:
    """For logs: a thread that a step starts has no context, so its pass cannot be told."""
    for known in _of_all_passes():
        text = known.mend(text)
    return text


def _of_all_passes() -> list[Known]:
    """A task may outlive its pass, and then has that pass's values in its context alone."""
    return [known for known in (_known.get(), *_under_way.copy().values()) if known]
