"""Paths find a call again by name. They are stored, so their form may never change.

Invoices[4711]/Post#2    the second call named Post, in item 4711 of the batch Invoices
"""

import hashlib
import re
from functools import lru_cache

from django.db.models import Q, Value
from django.db.models.functions import Left
from django.db.models.lookups import Exact

from ledger.errors import Invalid

MAX_NAME = 200
MAX_KEY = 500
MAX_DEPTH = 8

# After a call's path, these name the record of its failure, of another exception that it raises,
# of its undo, and of the undoing of the saga that it is the first call of.
FAILED, RAISED, UNDO, SAGA = "/~failed", "/~raised", "/~undo", "/~saga"
_SPECIAL = re.compile("[%/#~\\[\\]\x00-\x1f\ud800-\udfff]")
_ESCAPED = re.compile("%([0-9a-f]+);")
_KEY = re.compile(r"\[([^\]]*)\]")
_KEY_OR_NUMBER = re.compile(r"\[[^\]]*\]|#[0-9]+")


def escape(text: str) -> str:
    safe = _SPECIAL.sub(lambda found: f"%{ord(found[0]):x};", text)
    raw = safe.encode()
    # PostgreSQL indexes no value over about 2,700 bytes.
    return safe if len(raw) <= 120 else f"{safe[:20]}~{hashlib.sha256(raw).hexdigest()[:32]}"


@lru_cache(maxsize=4096)
def _segment(name: str) -> str:
    if not 0 < len(name) <= MAX_NAME:
        raise Invalid(f"A call's name has 1 to {MAX_NAME} characters, not {len(name):,}.")
    return escape(name)


def of_call(scope: str, name: str, number: int) -> str:
    segment = _segment(name) if number == 1 else f"{_segment(name)}#{number}"
    return f"{scope}/{segment}" if scope else segment


def of_item(batch: str, key: str) -> str:
    if len(key) > MAX_KEY:
        raise Invalid(f"An item's key has at most {MAX_KEY} characters: {key[:40]}…")
    return f"{batch}[{escape(key)}]"


def items_around(path: str) -> list[str]:
    return [path[: found.end()] for found in re.finditer(r"\]", path)]


def scope_of(path: str) -> str:
    """The innermost item around a call; empty for the run itself."""
    return path[: path.rfind("]") + 1]


def call_of(path: str) -> str:
    """The call that a record is part of, as a wait's timer is. Empty for the engine's own."""
    scope = scope_of(path)
    name = path[len(scope) :].removeprefix("/").partition("/")[0]
    return "" if name[:1] in ("", "~") else f"{scope}/{name}" if scope else name


def call_in(scope: str, path: str) -> str:
    """The scope's own call that a path is at or inside: itself, or a batch around it."""
    end = path.find("[", len(scope))
    return path if end < 0 else path[:end]


def keys_around(path: str) -> list[str]:
    """The keys of those items, escaped."""
    return _KEY.findall(path)


def title(name: str, path: str, key: str) -> str:
    """A call in words. In nested items it has the outer keys too, as an inner one can recur."""
    if not key:
        return name
    outer = (_ESCAPED.sub(_readable, each) for each in keys_around(path)[:-1])
    return f"{name} ({' / '.join([*outer, key])})"


def _readable(escaped: re.Match[str]) -> str:
    character = chr(int(escaped[1], 16))
    return character if character.isprintable() else " "


def place_of(path: str) -> str:
    """Where a call is in the code: its path, without item keys and numbers."""
    return _KEY_OR_NUMBER.sub("", path)


def within(scope: str, field: str = "scope") -> Q:
    """Rows of an item and of all items inside it. Unlike LIKE on SQLite, this minds case."""
    return Q(Exact(Left(field, len(scope)), Value(scope))) if scope else Q()
