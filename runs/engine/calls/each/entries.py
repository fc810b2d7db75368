"""The items that a batch is called with, each matched with what the ledger says of it."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from itertools import count
from typing import Any

from ledger import paths
from ledger.common import redaction
from ledger.common.text import clean
from ledger.models import Item
from runs.authoring.errors import WorkflowMistake
from runs.engine.call import Call
from runs.engine.journal import SavedItem
from runs.serialization.plain import digest, shown

MAX_ITEMS = 1_000_000
KeyOf = Callable[[Any], object]


@dataclass(slots=True)
class Entry:
    item: Any
    key: str
    path: str
    digest: str
    saved: SavedItem | None
    by_position: bool = False
    is_branch: bool = False
    """Of `gather`. It is part of the code, not of the input, and its key names no thing."""


def entries_of(
    call: Call, items: Iterable[Any], key_of: KeyOf | None, former_key_of: KeyOf | None
) -> list[Entry]:
    saved = call.execution.journal.items_of(call.path, call.execution.writer.unfenced)
    entries: list[Entry] = []
    positions: dict[str, int] = {}
    for position, item in enumerate(items, 1):
        if position > MAX_ITEMS:
            raise WorkflowMistake(f"{call.name} has more than the limit of {MAX_ITEMS:,} items.")
        by_position = not (key_of or isinstance(item, str | int))
        key = str(key_of(item) if key_of else position if by_position else item)
        path = paths.of_item(call.path, key)
        if former_key_of and (older := paths.of_item(call.path, str(former_key_of(item)))) in saved:
            path, by_position = older, False
        if redaction.values_in(key) and path not in saved:
            raise WorkflowMistake(
                f"The key of item {position} of {call.name} holds a marked value, and keys are "
                "shown. Give another with key=."
            )
        if (twin := positions.setdefault(path, position)) != position:
            raise WorkflowMistake(
                f"Items {twin} and {position} of {call.name} have the same key, {key!r}: "
                f"{shown(entries[twin - 1].item, 300)} and {shown(item, 300)}"
            )
        entries.append(Entry(item, clean(key), path, digest(item), saved.get(path), by_position))
    return entries


def realign(
    batch: str, entries: list[Entry], saved: dict[str, SavedItem], written: Collection[str]
) -> set[str]:
    """Give each entry the key under which its content is recorded, or a key of its own.

    Returns the recorded items that have written and that no entry has, while other entries are
    new. Any of those may be the same thing with other content, so they do not count as taken out.
    """
    if written and _has_other_keys(entries, saved):
        return set(written)
    loose = [e for e in entries if e.by_position and not (e.saved and e.saved.digest == e.digest)]
    if not (loose and saved):
        return set()
    moving = {id(entry) for entry in loose}
    taken = {entry.path for entry in entries if id(entry) not in moving}
    free: defaultdict[str, list[str]] = defaultdict(list)
    for path, item in reversed(saved.items()):
        if path not in taken and item.key.isdecimal():
            free[item.digest].append(path)
    unmatched = []
    for entry in loose:
        if free[entry.digest]:
            taken.add(_give(entry, free[entry.digest].pop(), saved))
        else:
            unmatched.append(entry)
    vacant = [
        path
        for path, item in saved.items()
        if path not in taken and item.key.isdecimal() and item.state != Item.State.REMOVED
    ]
    wrote = {path for path in vacant if path in written}
    # An item that takes another's place is held to that one's writes by the rule Match.
    in_place = not wrote or len(unmatched) == len(vacant) == len(wrote)
    places = iter(vacant if in_place else ())
    fresh = _unused(batch, saved.keys() | taken)
    for entry in unmatched:
        if place := next(places, None):
            _give(entry, place, saved)
        else:
            entry.key, entry.path = next(fresh)
            entry.saved = None
    return wrote if unmatched and not in_place else set()


def _has_other_keys(entries: list[Entry], saved: dict[str, SavedItem]) -> bool:
    """Whether the code has gone from keys to positions, or from positions to keys."""
    if not entries or any(entry.saved for entry in entries):
        return False
    keys = {item.key for item in saved.values()}
    if entries[0].by_position:
        return not any(key.isdecimal() for key in keys)
    were_positions = keys == {str(number) for number in range(1, len(keys) + 1)}
    return were_positions and not any(entry.key.isdecimal() for entry in entries)


def _give(entry: Entry, path: str, saved: dict[str, SavedItem]) -> str:
    entry.path, entry.key, entry.saved = path, saved[path].key, saved[path]
    return path


def _unused(batch: str, used: Collection[str]) -> Iterator[tuple[str, str]]:
    for key in map(str, count(1)):
        if (path := paths.of_item(batch, key)) not in used:
            yield key, path
